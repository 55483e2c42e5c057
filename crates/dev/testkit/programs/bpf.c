/* Loads a BPF program named `busy`, prints a line, and then runs it until its standard input closes. */
#include <linux/bpf.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LENGTH = 2000 };

int main(void) {
    static struct bpf_insn code[LENGTH];
    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
    for (int index = 1; index < LENGTH - 1; index++)
        code[index] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                           .insn_cnt = LENGTH,
                           .insns = (uintptr_t)code,
                           .license = (uintptr_t) "MIT",
                           .prog_name = "busy"};
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (program < 0)
        return perror("bpf"), 1;
    puts("loaded");
    fflush(stdout);
    static char packet[64];
    struct pollfd input = {.fd = 0, .events = POLLIN};
    do {
        union bpf_attr run = {
            .test = {.prog_fd = program, .data_size_in = sizeof packet, .data_in = (uintptr_t)packet, .repeat = 20000}};
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) < 0)
            return perror("bpf"), 1;
    } while (poll(&input, 1, 0) == 0);
    return 0;
}
