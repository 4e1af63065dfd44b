/* The one RAM of the emulated Cortex-M4 that a file can back. The Cortex-M0's is made to cover it. */
MEMORY {
    FLASH : ORIGIN = 0x00000000, LENGTH = 4M
    RAM : ORIGIN = 0x21000000, LENGTH = 16M
}
