/* Fits QEMU's micro:bit and MPS2 boards. Nothing has initialised data, and QEMU zeroes the RAM. */
ENTRY(on_reset)
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .bss 0x20000000 : { *(.bss*) }
    stack_top = ALIGN(8) + 5K;
}
