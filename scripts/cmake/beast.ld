/* Boost.Beast runs only while Node's stack is taken. The kernel maps the pages around those that a process
   touches, but never across segments, so in a segment of its own Beast's code takes no memory until then. */
SECTIONS {
  .text.beast ALIGN(CONSTANT(MAXPAGESIZE)) : { *(.text.*5beast* .text.*read_node_stack*) }
  . = ALIGN(CONSTANT(MAXPAGESIZE));
}
INSERT AFTER .rodata;
