/* Start-up and output for an emulated Cortex-M4, in place of a vendor's library. */
#include "board.h"

enum { WRITE_TEXT = 0x04, EXIT = 0x18, FINISHED = 0x20026, FAILED = 0x20023 };

extern uint32_t stack_end[], data_source[], data_start[], data_end[], bss_end[];
int main(void);

__asm__(".pushsection .rodata\n .incbin \"../boot.pgm\"\n .global picture\n picture = . - 28 * 28\n .popsection");

static void ask_debugger(uint32_t request, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = request;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { ask_debugger(WRITE_TEXT, (uintptr_t)text); }

void print_number(int number) {
    char text[13], *first = text + 12;
    unsigned rest = number < 0 ? -(unsigned)number : (unsigned)number;
    *first = 0;
    do *--first = '0' + rest % 10; while (rest /= 10);
    if (number < 0) *--first = '-';
    *--first = ' ';
    print(first);
}

static void fault(void) { ask_debugger(EXIT, FAILED); }

void reset(void) {
    /* The floating-point unit starts switched off. */
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb\n isb");
    for (uint32_t *to = data_start, *from = data_source; to < bss_end; to++) *to = to < data_end ? *from++ : 0;
    ask_debugger(EXIT, main() == 0 ? FINISHED : FAILED);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {stack_end, reset, fault, fault};
