// Hides AVX-512, AVX-VNNI and AMX from the libraries that this process loads afterwards, since onnxruntime has no
// setting for it. Linux makes CPUID fault, and the handler answers with those features cleared.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static void answer(int number, siginfo_t *info, void *context) {
	greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
	if (*(unsigned short *)r[REG_RIP] != 0xa20f) { // not CPUID, so a real crash
		signal(number, SIG_DFL);
		return;
	}
	unsigned leaf = r[REG_RAX], part = r[REG_RCX], a, b, c, d;
	syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
	__cpuid_count(leaf, part, a, b, c, d);
	syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
	if (leaf == 7 && part == 0) b &= ~0xdc230000u, c &= ~0x5842u, d &= ~0x3c0010cu;
	if (leaf == 7 && part == 1) a = d = 0;
	r[REG_RAX] = a, r[REG_RBX] = b, r[REG_RCX] = c, r[REG_RDX] = d, r[REG_RIP] += 2;
}

// hold returns 0 if it worked.
int hold(void) {
	struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
	return sigaction(SIGSEGV, &action, 0) || syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
}
