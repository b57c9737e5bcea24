/* Hand-written code with the frames that libraries of arithmetic and ciphers have. */
#include <time.h>

#define BEGIN(name) ".type " name ", @function\n" name ":\n"
#define END(name) ".size " name ", . - " name "\n"
#define LOOP "1: dec %rdi\n jnz 1b\n"

__asm__(".text\n" BEGIN("spares_r11") ".cfi_startproc\n" LOOP "ret\n .cfi_endproc\n" END(
	"spares_r11")

		BEGIN("frame_in_r11") ".cfi_startproc\n lea 8(%rsp), %r11\n .cfi_def_cfa %r11, 0\n"
				      "and $-256, %rsp\n call spares_r11\n lea -8(%r11), %rsp\n "
				      ".cfi_def_cfa %rsp, 8\n"
				      "ret\n .cfi_endproc\n" END("frame_in_r11")

	/* The CFA is 8 more than the word at -8(%rsp). */
	BEGIN("frame_in_red_zone") ".cfi_startproc\n mov %rsp, %rax\n .cfi_def_cfa_register %rax\n"
				   "sub $64, %rsp\n and $-64, %rsp\n movq $0, (%rsp)\n mov %rax, "
				   "8(%rsp)\n mov %rax, -8(%rsp)\n"
				   ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n xor %eax, "
				   "%eax\n" LOOP "mov 8(%rsp), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n "
				   ".cfi_endproc\n" END("frame_in_red_zone")

					   BEGIN("long_and_bare") "push %rbx\n push %rbp\n mov "
								  "%rsp, %rbx\n sub $5000, %rsp\n"
								  "and $-4096, %rsp\n xor %ebp, "
								  "%ebp\n" LOOP
								  "jmp 2f\n .skip 50000, 0xcc\n"
								  "2: mov %rbx, %rsp\n pop %rbp\n "
								  "pop %rbx\n ret\n" END(
									  "long_and_bare"));

void frame_in_r11(long rounds);
void frame_in_red_zone(long rounds);
void long_and_bare(long rounds);

static __attribute__((noinline)) void caller(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		frame_in_r11(3000000);
		frame_in_red_zone(3000000);
		long_and_bare(3000000);
	}
}

int main(void)
{
	caller();
	return 0;
}
