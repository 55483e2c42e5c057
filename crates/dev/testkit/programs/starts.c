/* Stacks that start in other ways than glibc's `_start`, for x86-64. `starts WAY` spins for 100 ms in that way. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

static volatile unsigned long sink;

static WHOLE void spin(void) {
    for (unsigned long round = 0; round < 300000; round++)
        sink = sink * 31 + round;
}

static WHOLE void repeat(void (*work)(void)) {
    struct timespec now = {0};
    while (now.tv_sec == 0 && now.tv_nsec < 100000000)
        work(), clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

WHOLE void loop(void) {
    repeat(spin);
    sink++;
}

static WHOLE void *worker(void *unused) {
    loop();
    sink++;
    return unused;
}

static WHOLE void fiber(void) {
    loop();
    sink++;
}

/* `bare` has neither a table nor a frame pointer. */
void bare(void);
__asm__(".text\n.type bare, @function\nbare: push %rbp; mov $1, %ebp; call loop; pop %rbp; ret\n.size bare, . - bare");

/* An entry point like musl's on arm64, which jumps to its C library and so leaves no return address. */
__asm__(".text\n.globl jump_in\njump_in: xor %ebp, %ebp; jmp begin\n.skip 128\n.type begin, @function\n"
        "begin: sub $16, %rsp; movq $0, (%rsp); movq $0, 8(%rsp); mov $1, %ebp; call loop\n"
        "xor %edi, %edi; call _exit@plt\n.size begin, . - begin");

/* Functions with the tables that Go writes, which never name the frame pointer. The second has a frame. */
void go_leaf(void), go_framed(void);
__asm__(".text\n.type go_leaf, @function\ngo_leaf: .cfi_startproc; .cfi_val_offset %rsp, 0\n"
        "mov $300000, %eax; 1: dec %eax; jnz 1b; ret; .cfi_endproc\n.size go_leaf, . - go_leaf\n"
        ".type go_framed, @function\ngo_framed: .cfi_startproc; .cfi_val_offset %rsp, 0\n"
        "push %rbp; .cfi_def_cfa_offset 16; mov %rsp, %rbp\n"
        "mov $300000, %eax; 1: dec %eax; jnz 1b; pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        ".size go_framed, . - go_framed");

static WHOLE void run_fiber(void) {
#ifdef __GLIBC__
    static char stack[1 << 16];
    static ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    other.uc_link = &own;
    makecontext(&other, fiber, 0);
    swapcontext(&own, &other);
#else
    fiber();
#endif
}

/* The first thread waits in `pause` while another runs `sleep` in its place. */
static void *replace(void *unused) {
    execlp("sleep", "sleep", "0.3", NULL);
    return unused;
}

int main(int count, char **words) {
    const char *way = count > 1 ? words[1] : "";
    pthread_t thread;
    if (!strcmp(way, "main"))
        loop();
    else if (!strcmp(way, "thread"))
        pthread_create(&thread, NULL, worker, NULL), pthread_join(thread, NULL);
    else if (!strcmp(way, "fiber"))
        run_fiber();
    else if (!strcmp(way, "bare"))
        bare();
    else if (!strcmp(way, "go-leaf"))
        repeat(go_leaf);
    else if (!strcmp(way, "go-framed"))
        repeat(go_framed);
    else if (!strcmp(way, "exec"))
        pthread_create(&thread, NULL, replace, NULL), pause();
    else
        return 2;
    return 0;
}
