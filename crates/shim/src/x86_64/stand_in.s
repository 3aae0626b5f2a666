# The exports of a stand-in library only jump into the shim. The build adds a `stub` line for each.
.intel_syntax noprefix
.section .note.GNU-stack, "", @progbits
.text
.macro stub symbol, tag, version
.globl \symbol
.type \symbol, @function
\symbol:
    mov r11d, \tag
    mov r10d, \version
    jmp [rip + cuexitEntry@GOTPCREL]
.endm
