// Three containers, of which the middle one has no wrapper, as when its source file registers nothing.
  .section .nv_fatbin, "a"
  .balign 8
first:
  .incbin "kernel.fatbin"
  .incbin MIDDLE
last:
  .incbin "kernel.fatbin"

  .section .nvFatBinSegment, "aw"
  .balign 8
  .long 0x466243b1, 1
  .quad first, 0
  .long 0x466243b1, 1
  .quad last, 0
  .section .note.GNU-stack, "", %progbits
