/* A 32-bit x86 program that needs no C library. */
static volatile long sink;

static void spin(void) {
    for (long round = 0; round < 50000000; round++)
        sink += round;
}

static void loop(void) {
    spin();
}

void _start(void) {
    loop();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
