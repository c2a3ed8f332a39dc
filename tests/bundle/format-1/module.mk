# fastenhancer_t as a neuralSPOT module: add this folder to `modules` in the top Makefile, before the application.
local_src := $(subdirectory)/src/fastenhancer_t.c $(subdirectory)/src/fastenhancer_t_network.c $(subdirectory)/src/fastenhancer_t_selftest.c
includes_api += $(subdirectory)/include

local_bin := $(BINDIR)/$(subdirectory)
bindirs += $(local_bin)
$(eval $(call make-library, $(local_bin)/fastenhancer_t.a, $(local_src)))
