// A hypervisor whose guests leave it in known ways. Usage: exits ROUNDS [VCPUS [SPINS]]
//
// In each round, a virtual CPU writes three times to port 0x10, reads twice from port 0x20, writes twice to the address
// 0x8000, reads once from 0x8010, runs CPUID, reads the MSR 0x1b and halts. CPU number N does N+1 times ROUNDS rounds.
// Each first counts down from SPINS, at the addresses from 0x1000 to 0x1005. Nothing is mapped at 0x8000, so that is MMIO.
#include <fcntl.h>
#include <linux/kvm.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { CODE = 0x1000, PAGE = 0x1000, MAX_VCPUS = 8 };

extern const char guest_start[], guest_end[];
__asm__(".pushsection .rodata\n"
        ".code16\n"
        "guest_start:\n"
        "spin: sub $1, %esi\n"
        "  jnc spin\n"
        "round: out %al, $0x10\n"
        "  out %al, $0x10\n"
        "  out %al, $0x10\n"
        "  in $0x20, %al\n"
        "  in $0x20, %al\n"
        "  mov %al, 0x8000\n"
        "  mov %al, 0x8000\n"
        "  mov 0x8010, %al\n"
        "  xor %eax, %eax\n"
        "  cpuid\n"
        "  mov $0x1b, %ecx\n"
        "  rdmsr\n"
"  hlt\n"
        "  jmp round\n"
        "guest_end:\n"
        ".code64\n"
        ".popsection");

static int kvm, machine;
static long rounds, spins;

static int check(int result, const char *what) {
  if (result < 0) {
    perror(what);
    exit(1);
  }
  return result;
}

static void *run(void *argument) {
  long number = (long)argument;
  int vcpu = check(ioctl(machine, KVM_CREATE_VCPU, number), "KVM_CREATE_VCPU");
  int size = check(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0), "KVM_GET_VCPU_MMAP_SIZE");
  struct kvm_run *state = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
  struct kvm_sregs segments;
  check(ioctl(vcpu, KVM_GET_SREGS, &segments), "KVM_GET_SREGS");
  segments.cs.base = segments.cs.selector = 0;
  check(ioctl(vcpu, KVM_SET_SREGS, &segments), "KVM_SET_SREGS");
  struct kvm_regs registers = {.rip = CODE, .rflags = 2, .rsi = spins};
  check(ioctl(vcpu, KVM_SET_REGS, &registers), "KVM_SET_REGS");
  for (long left = rounds * (number + 1); left > 0;) {
    check(ioctl(vcpu, KVM_RUN, 0), "KVM_RUN");
    if (state->exit_reason == KVM_EXIT_HLT) {
      left--;
    } else if (state->exit_reason != KVM_EXIT_IO && state->exit_reason != KVM_EXIT_MMIO) {
      fprintf(stderr, "the guest stopped for reason %u\n", state->exit_reason);
      exit(1);
    }
  }
  return NULL;
}

int main(int count, char **words) {
  long vcpus = count > 2 ? atol(words[2]) : 1;
  if (count < 2 || vcpus < 1 || vcpus > MAX_VCPUS) {
    fprintf(stderr, "usage: exits ROUNDS [VCPUS [SPINS]]\n");
    return 2;
  }
  rounds = atol(words[1]);
  spins = count > 3 ? atol(words[3]) : 0;
  kvm = check(open("/dev/kvm", O_RDWR), "/dev/kvm");
  machine = check(ioctl(kvm, KVM_CREATE_VM, 0), "KVM_CREATE_VM");
  char *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memcpy(memory, guest_start, (uintptr_t)guest_end - (uintptr_t)guest_start);
  struct kvm_userspace_memory_region region = {
      .guest_phys_addr = CODE, .memory_size = PAGE, .userspace_addr = (unsigned long)memory};
  check(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region), "KVM_SET_USER_MEMORY_REGION");
  pthread_t threads[MAX_VCPUS];
  for (long number = 0; number < vcpus; number++) pthread_create(&threads[number], NULL, run, (void *)number);
  for (long number = 0; number < vcpus; number++) pthread_join(threads[number], NULL);
  return 0;
}
