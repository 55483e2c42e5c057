// A BPF program for the section SECTION that passes every second event. With WRONG, the verifier refuses it.

// cppcheck-suppress unusedStructMember
struct counter { int (*type)[2]; int (*max_entries)[1]; int *key; long *value; } seen __attribute__((section(".maps"), used));
static void *(*const look_up)(void *map, const void *key) = (void *)1;

__attribute__((section(SECTION), used)) int halve(void *context)
{
#ifdef WRONG
    // From Linux 6.14 on, the verifier knows that a lookup of an index that exists cannot fail.
    const int key = 1;
#else
    const int key = 0;
#endif
    long *count = look_up(&seen, &key);
    (void)context;
#ifndef WRONG
    if (!count)
        return 0;
#endif
    return (int)(++*count & 1);
}

char licence[] __attribute__((section("license"), used)) = "Dual MIT/GPL";
