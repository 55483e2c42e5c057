/* An arm64 program with a known number of instructions: two for each round. Usage: loop ROUNDS
   It has no C library, whose start takes a number that depends on where the stack is. */
    .text
    .globl _start
    .type _start, %function
_start:
    ldr x1, [sp, #16]
    mov x0, #0
    mov x3, #10
1:  ldrb w2, [x1], #1
    cbz w2, 2f
    sub x2, x2, #'0'
    madd x0, x0, x3, x2
    b 1b
2:  subs x0, x0, #1
    b.ne 2b
    mov x8, #93 /* exit */
    svc #0
    .size _start, . - _start
