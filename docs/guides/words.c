// Counts how often each line of its input occurs. The guides profile it, so it is slow on purpose.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef BUCKETS
#define BUCKETS 128
#endif

struct entry { struct entry *next; long count; char word[32]; };
static struct entry *table[BUCKETS];

static unsigned hash(const char *word) {
    unsigned sum = 0;
    while (*word) sum = sum * 31 + *word++;
    return sum;
}

__attribute__((noinline)) struct entry *lookup(const char *word) {
    struct entry **bucket = &table[hash(word) % BUCKETS], *entry;
    for (entry = *bucket; entry; entry = entry->next)
        if (strcmp(entry->word, word) == 0) return entry;
    if (!(entry = calloc(1, sizeof *entry))) abort();
    strcpy(entry->word, word);
    entry->next = *bucket;
    return *bucket = entry;
}

__attribute__((noinline)) void count(void) {
    char word[32];
    while (fgets(word, sizeof word, stdin)) lookup(word)->count++;
}

__attribute__((noinline)) void save(FILE *file) {
    long rows = 0;
    for (int i = 0; i < BUCKETS; i++)
        for (struct entry *entry = table[i]; entry; entry = entry->next) {
            fprintf(file, "%ld %s", entry->count, entry->word);
            if (++rows % 100 == 0) fflush(file), fsync(fileno(file));
        }
}

int main(int argc, char **argv) {
    FILE *file;
    if (argc != 3 || !freopen(argv[1], "r", stdin) || !(file = fopen(argv[2], "w"))) {
        fputs("usage: words INPUT OUTPUT\n", stderr);
        return 1;
    }
    count();
    save(file);
    return fclose(file) != 0;
}
