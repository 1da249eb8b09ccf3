# Builds a Verilated bench with as little compiling as possible. Verilator's runtime is the same
# for every build, so it is made once, in RUNTIME. The model is two files: what runs every clock is
# optimised, and what runs once, such as filling the tables, is not.
include Vtop.mk

runtime: $(VK_GLOBAL_OBJS)
	cp $^ $(RUNTIME)

every_clock.cpp:
	printf '#include "%s.cpp"\n' $(VM_FAST) main > $@

once.cpp:
	printf '#include "%s.cpp"\n' $(VM_SLOW) > $@

once.o: OPT_FAST = -O0

bench: every_clock.o once.o
	$(LINK) $(LDFLAGS) $^ $(addprefix $(RUNTIME)/,$(VK_GLOBAL_OBJS)) \
	  -Lcocotb -Wl,-rpath,$(CURDIR)/cocotb -lcocotbvpi_verilator $(LDLIBS) -o $@
