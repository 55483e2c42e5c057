// Each function accesses one known member. It is only disassembled, and never run.
struct inner {
    short tag;
    char bytes[6]; // cppcheck-suppress unusedStructMember
};

typedef struct node {
    struct node *next;
    long key;
    struct inner in;
    union {
        struct inner *one;
        struct node *other; // cppcheck-suppress unusedStructMember
    };
    char padding[40]; // cppcheck-suppress unusedStructMember
    long far;
} node_t;

struct settings {
    long unused;
    int level;
} settings[4];

long key(node_t *node) { return node->key; }
short nested(node_t *node) { return node->in.tag; }
long through_two_pointers(node_t **link) { return (*link)->next->far; }
int global(void) { return settings[2].level; }
short of_a_union(node_t *node) { return node->one->tag; }
long untyped(void *bytes) { return *(long *)bytes; }

int main(void) { return 0; }
