/* Code that a watching sidecar does not run: the command line, manifests, Boost.Beast for Node's stack, and
   locales. The kernel maps the pages around those that a process touches, but never across segments, so in a
   segment of its own this takes no memory. */
SECTIONS {
  .text.cold ALIGN(CONSTANT(MAXPAGESIZE)) : {
    *(.text.*3CLI* .text.*8manifest* .text.*4YAML* .text.*4pods* .text.*5beast* .text.*read_node_stack*)
    *(.text.*money* .text.*time_get* .text.*facet_shims*) *wlocale-inst.o(.text.*)
  }
  . = ALIGN(CONSTANT(MAXPAGESIZE));
}
INSERT AFTER .rodata;
