/* Runs an x86-64 program to its first breakpoint, and from there one instruction at a time.
 *
 * It prints the address and the first eight bytes of each instruction, and at the end the program's mappings.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int resume(enum __ptrace_request how, pid_t child) {
    int status = 0;
    ptrace(how, child, 0, 0);
    return waitpid(child, &status, 0) == child && status >> 8 == SIGTRAP;
}

int main(int argc, char **argv) {
    const pid_t child = argc > 1 ? fork() : -1;
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    if (child < 0 || waitpid(child, NULL, 0) != child) {
        return 1;
    }
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
    unsigned long long last = 0;
    for (int going = resume(PTRACE_CONT, child); going; going = resume(PTRACE_SINGLESTEP, child)) {
        struct user_regs_struct registers = {0};
        ptrace(PTRACE_GETREGS, child, 0, &registers);
        const unsigned long code = (unsigned long)ptrace(PTRACE_PEEKTEXT, child, registers.rip, 0);
        /* Each round of a string instruction is a step, and it retires once. */
        if (registers.rip != last || (code & 0xfe) != 0xf2) {
            printf("%llx %lx\n", registers.rip, code);
        }
        last = registers.rip;
    }
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/maps", child);
    FILE *maps = fopen(text, "r");
    if (!maps) {
        return 1;
    }
    while (fgets(text, sizeof text, maps)) {
        fputs(text, stdout);
    }
    return fclose(maps) != 0;
}
