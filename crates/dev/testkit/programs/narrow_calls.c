/* A 32-bit x86 program whose syscalls have strings, pointers and a time. It needs no C library. */
static long call(long number, const void *first, const void *second, long third) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void _start(void) {
    /* These are on the stack, so that their pages are in memory. */
    char null[] = "/dev/null", missing[] = "/nowhere", word[] = "one";
    const char *words[] = {word, missing, 0};
    long time[] = {0, 1000};
    long fd = call(5, null, (void *)1, 0);
    call(4, (void *)fd, word, 3);
    call(162, time, 0, 0);
    call(11, missing, words, 0);
    call(1, 0, 0, 0);
}
