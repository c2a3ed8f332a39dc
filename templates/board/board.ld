/* Both boards have code memory at 0. Constants and data go to a large RAM at BOARD_RAM, which the link command
   defines; QEMU loads every section in place, so start-up copies nothing. */
ENTRY(board_reset)
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text .text.*) }
    .ARM.extab : { *(.ARM.extab* .gcc_except_table*) }
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }
    .rodata BOARD_RAM : { *(.rodata .rodata.*) }
    .init_array : { __init_array_start = .; KEEP(*(.init_array*)) __init_array_end = .; }
    .data : { *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(16) { __bss_start__ = .; *(.bss .bss.* COMMON) . = ALIGN(16); __bss_end__ = .; }
    end = .;
    __input_size = BOARD_RAM + 10M;
    __input_counted = __input_size + 4;
    __input_bytes = __input_size + 8;
    ASSERT(end <= __input_size, "The model is too large for the emulated board, which holds 10 MB")
    __stack_top = 0x20080000;
}
