/* A program for x86-64 with the table of a Go program, so that tests need no Go. Link it with -nostdlib.
 *
 * runtime.rt0_go calls main.main. That calls main.spin twice: from lib.inner, which is inlined into lib.outer and that into
 * main.main, and then through runtime.systemstack, which moves to another stack.
 *
 * GO_1_18 chooses the older layout, MAGIC another magic number, and MERGED a table without a section of its own. */

#ifndef MAGIC
#ifdef GO_1_18
#define MAGIC 0xfffffff0
#else
#define MAGIC 0xfffffff1
#endif
#endif

	.text
	.globl _start
_start:
	call main
	mov $60, %eax
	xor %edi, %edi
	syscall
main:
	push %rbp
main_pushed:
	mov %rsp, %rbp
	sub $24, %rsp
main_calls_outer:
	nop
main_calls_inner:
	nop
main_in_inner:
	call spin
main_after_inner:
	call systemstack
	add $24, %rsp
main_pops:
	pop %rbp
main_returns:
	ret
systemstack:
	push %rbp
systemstack_pushed:
	mov %rsp, %rbp
	lea other_stack_top(%rip), %rsp
	call spin
	mov %rbp, %rsp
	pop %rbp
systemstack_returns:
	ret
spin:
	mov $200000000, %ecx
1:	imul %eax, %eax
	dec %ecx
	jnz 1b
	ret
end:

	.bss
	.space 4096
other_stack_top:
	.space 4096

/* Changes the value by `change`, for the instructions from one label up to another. */
.macro range change, from, to
	.if \change < 0
	.uleb128 -2 * (\change) - 1
	.else
	.uleb128 2 * (\change)
	.endif
	.uleb128 \to - \from
.endm

.macro function entry, name, sizes, files, lines, flags, calls=values
	.long \entry - _start, \name - names, 0, 0, \sizes - values, \files - values, \lines - values, 3, 0
#ifndef GO_1_18
	.long 0
#endif
	.byte 0, \flags, 0, 4
	.long 0, 0, \calls - values
	.long -1, -1, -1, 0
.endm

.macro inlined name, site
#ifdef GO_1_18
	.long 0, 0, 0, \name - names, \site - main
#else
	.long 0, \name - names, \site - main, 0
#endif
.endm

#ifdef MERGED
	.section .go.buildinfo, "aw"
	.quad 0
	.section .data.rel.ro, "aw"
	.quad 0, 0, 0
#else
	.section .gopclntab, "a"
#endif
	.balign 8
header:
	.long MAGIC
	.byte 0, 0, 1, 8
	.quad 4, 2, 0, names - header, units - header, files - header, values - header, functions - header
names:
start_name: .asciz "runtime.rt0_go"
main_name: .asciz "main.main"
systemstack_name: .asciz "runtime.systemstack"
spin_name: .asciz "main.spin"
outer_name: .asciz "lib.outer"
inner_name: .asciz "lib.inner"
units:
	.long main_go - files, lib_go - files
files:
main_go: .asciz "/src/main.go"
lib_go: .asciz "/src/lib.go"

/* Each table starts from the value -1, and ends with a zero. */
values:
	.byte 0
start_zero:
	range 1, _start, main
	.byte 0
start_lines:
	range 2, _start, main
	.byte 0
main_sizes:
	range 1, main, main_pushed
	range 8, main_pushed, main_calls_outer
	range 24, main_calls_outer, main_pops
	range -24, main_pops, main_returns
	range -8, main_returns, systemstack
	.byte 0
main_files:
	range 1, main, main_calls_inner
	range 1, main_calls_inner, main_after_inner
	range -1, main_after_inner, systemstack
	.byte 0
main_lines:
	range 11, main, main_calls_outer
	range 1, main_calls_outer, main_calls_inner
	range -8, main_calls_inner, main_in_inner
	range 4, main_in_inner, main_after_inner
	range 5, main_after_inner, systemstack
	.byte 0
main_calls:
	range 0, main, main_calls_inner
	range 1, main_calls_inner, main_in_inner
	range 1, main_in_inner, main_after_inner
	range -2, main_after_inner, systemstack
	.byte 0
systemstack_sizes:
	range 1, systemstack, systemstack_pushed
	range 8, systemstack_pushed, systemstack_returns
	range -8, systemstack_returns, spin
	.byte 0
systemstack_files:
	range 1, systemstack, spin
	.byte 0
systemstack_lines:
	range 21, systemstack, spin
	.byte 0
spin_zero:
	range 1, spin, end
	.byte 0
spin_lines:
	range 31, spin, end
	.byte 0

functions:
	.long 0, start_record - functions
	.long main - _start, main_record - functions
	.long systemstack - _start, systemstack_record - functions
	.long spin - _start, spin_record - functions
	.long end - _start, 0
start_record:
	function _start, start_name, start_zero, start_zero, start_lines, 1
main_record:
	function main, main_name, main_sizes, main_files, main_lines, 0, main_calls
systemstack_record:
	function systemstack, systemstack_name, systemstack_sizes, systemstack_files, systemstack_lines, 2
spin_record:
	function spin, spin_name, spin_zero, spin_zero, spin_lines, 0
function_data:
	inlined outer_name, main_calls_outer
	inlined inner_name, main_calls_inner

/* This is the runtime's moduledata, with only the fields that a reader needs. */
	.section .noptrdata, "aw"
	.balign 8
	.quad 0
	.quad header, names
	.space 8 * 18
	.quad _start, end, _start
#ifdef GO_1_18
	.space 8 * 14
#else
	.space 8 * 16
#endif
	.quad header, function_data

	.section .note.GNU-stack, "", @progbits
