# Settings, given as `make NAME=VALUE`:
#   CUDA=no         build for the CPU alone, even if nvcc is found
#   NVCC=PATH       the CUDA compiler, 12 or 13
#   CUDA_ARCH=LIST  compute capabilities, lowest first; default: the local GPUs', else 75 80 90
#   CC, CFLAGS, ... as usual; with a cross compiler, CXX follows CC, and CUDA is off unless NVCC is given
#   ISAL=no         inflate gzip with zlib, even if ISA-L is found
#   SANITIZE=LIST   as for -fsanitize
#   WERROR=yes      warnings are errors
#   BUILD, BIN      where objects and programs go
#   PREFIX, DESTDIR where `make install` puts them; prefix works too
VERSION := 0.2.0
BUILD ?= build
BIN ?= bin

# sudo clears the environment and shortens PATH, so `make install` takes the last build's settings.
REMEMBERED := CC CXX CPPFLAGS CFLAGS CXXFLAGS LDFLAGS NVCC NVCCFLAGS CUDA_ARCH ISAL SANITIZE WERROR
ifeq ($(MAKECMDGOALS),install)
-include $(wildcard $(BUILD)/remembered.mk)
endif

CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
CXXFLAGS ?= -O2 -g
# Add -lineinfo to profile. It is no default because it crashes the ptxas of CUDA 12.1.
NVCCFLAGS ?= -O3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all setup demo test test-gpu test-slow test-programs bench bench-programs gallery fuzz lint format clean FORCE

# The processors of this machine and of the compiler's output. `make setup` may yet have to install it.
HOST_CPU := $(shell uname -m)
TARGET_CPU := $(or $(firstword $(subst -, ,$(shell $(CC) $(CFLAGS) -dumpmachine 2>/dev/null))),$(HOST_CPU))
IS_CROSS := $(filter-out $(HOST_CPU),$(TARGET_CPU:powerpc%=ppc%))
ifeq ($(and $(IS_CROSS),$(filter %-gcc,$(CC)),$(origin CXX)),default)
CXX := $(CC:%-gcc=%-g++)
endif

cuda_version = $(shell $(1) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p')
ifeq ($(CUDA),no)
override NVCC :=
else ifeq ($(origin NVCC)$(IS_CROSS),undefined)
NVCC := $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
ifneq ($(and $(NVCC),$(filter 9.% 10.% 11.%,$(call cuda_version,$(NVCC)))),)
$(warning $(NVCC) is older than CUDA 12, so this build is for the CPU alone)
NVCC :=
endif
endif

WARNINGS := -Wall -Wextra -Wshadow $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-DGP_SANITIZED -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
DEFINES := -I. -D_GNU_SOURCE -DGP_VERSION='"$(VERSION)"'
# These come after the user's flags: the same seed must give the same bytes everywhere.
EXACT := -fno-fast-math -ffp-contract=off -fno-math-errno
COMPILE_C = $(CC) -std=c11 -pthread $(DEFINES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER) $(EXACT)
COMPILE_CXX = $(CXX) -std=c++17 -fno-exceptions $(DEFINES) $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS) $(SANITIZER)
# Loading the shared C++ library would double the time that a tool takes to start.
STATIC_CXX = $(if $(SANITIZE),,$(if $(wildcard $(shell $(CXX) -print-file-name=libstdc++.a)),-static-libstdc++ -static-libgcc))
LINK = $(CXX) -pthread $(SANITIZER) $(STATIC_CXX) -Wl,--gc-sections $(LDFLAGS)
# A program loads only the libraries that it calls, and the .deb depends on just those.
LIBRARIES = -Wl,--as-needed $(if $(filter isal,$(INFLATER)),-lisal) -ljansson -lz -lm -ldl

# Each *_simd.c is built once a level. lib/base/simd.c tests for the same features.
SIMD_LEVELS := baseline $(if $(filter x86_64 amd64,$(TARGET_CPU)),avx2 avx512)
SIMD_FLAGS_avx2 := -mavx2 -mfma -mbmi2
SIMD_FLAGS_avx512 := $(SIMD_FLAGS_avx2) -mavx512f -mavx512dq -mavx512bw -mavx512vl
# Below -O2 a sanitized kernel calls a function for every vector operation.
SIMD_SPEED := $(if $(SANITIZE),-O2)

HOST_SOURCES := $(sort $(shell find lib kernels -name '*.c' -o -name '*.cc'))
SIMD_SOURCES := $(filter %_simd.c,$(HOST_SOURCES))
WITHOUT_CUDA := $(filter %/no_cuda.c,$(HOST_SOURCES))
SOURCES := $(filter-out $(SIMD_SOURCES) $(WITHOUT_CUDA) lib/device/cuda.c lib/io/inflate_%,$(HOST_SOURCES))

ifneq ($(NVCC),)
# A GPU that is too old for the kernels, or unknown to nvcc, is passed over.
CUDA_ARCH ?= $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | \
	grep -Ex "$$($(NVCC) --list-gpu-code | sed 's/sm_//' | paste -sd'|')" | awk '$$1 >= 75' | sort -nu)
ARCHITECTURES := $(or $(strip $(CUDA_ARCH)),75 80 90)
# The driver compiles these for a GPU that falls in a gap of the list, or beyond it.
PTX_ARCHITECTURES := $(sort $(firstword $(ARCHITECTURES)) $(lastword $(ARCHITECTURES)))
CUDA_VERSION := $(call cuda_version,$(NVCC))
# nvcc knows where its headers and libraries are, wherever it was installed.
CUDA_PATHS := $(shell $(NVCC) --dryrun -c none.cu 2>&1 | grep -E '^.. (INCLUDES|LIBRARIES)=' | \
	tr -d '"' | grep -Eo -- '-[IL][^ ]+')
DEFINES += $(patsubst -I%,-isystem %,$(filter -I%,$(CUDA_PATHS))) \
	-DGP_OLDEST_CAPABILITY=$(firstword $(ARCHITECTURES)) \
	-DGP_CUDA_BUILT='"cuda $(CUDA_VERSION) ($(ARCHITECTURES:%=sm_%))"'
COMPILE_CUDA = $(NVCC) -std=c++17 -I. $(NVCCFLAGS) --fmad=false -Xcompiler -Wall,-Wextra,-ffp-contract=off \
	$(if $(WERROR),-Werror all-warnings -Xcompiler -Werror) \
	$(foreach arch,$(ARCHITECTURES),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	$(foreach arch,$(PTX_ARCHITECTURES),-gencode arch=compute_$(arch),code=compute_$(arch))
SOURCES += lib/device/cuda.c $(wildcard kernels/*/*.cu)
LIBRARIES += $(filter -L%,$(CUDA_PATHS)) -lcudart_static -lrt
else
SOURCES += $(WITHOUT_CUDA)
endif

OBJECTS := $(SOURCES:%=$(BUILD)/%.o) $(BUILD)/inflate.o \
	$(foreach level,$(SIMD_LEVELS),$(SIMD_SOURCES:%=$(BUILD)/%.$(level).o))
ARCHIVE := $(BUILD)/libgptools.a
TOOLS := $(patsubst tools/%.c,$(BIN)/%,$(wildcard tools/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c tests/programs/*.c))
TEST_PROGRAMS += $(if $(NVCC),$(addprefix $(BUILD)/tests/failing_gpu/,gptoys gprand gphmmfwd gplangevin))
BENCH_PROGRAMS := $(addprefix $(BUILD)/,$(basename $(wildcard tests/bench/*.c $(if $(NVCC),tests/bench/*.cu))))
# FFTW serves one benchmark's baseline, and is never linked into a tool.
FFTW_BASELINE := $(BUILD)/tests/bench/melt_fftw
ifeq ($(shell $(CC) $(CPPFLAGS) -include fftw3.h -E -x c /dev/null >/dev/null 2>&1 && echo found),)
BENCH_PROGRAMS := $(filter-out $(FFTW_BASELINE),$(BENCH_PROGRAMS))
endif
$(FFTW_BASELINE): private LIBRARIES += -lfftw3

all: $(TOOLS)

# Named here, the programs' objects are no intermediate files, which make would delete.
MAIN_SOURCES := $(wildcard tools/*.c tests/*/*.c tests/*/*.cu)
$(MAIN_SOURCES:%=$(BUILD)/%.o):

# Only the tests need bats.
setup:
	@.make/setup $(if $(filter test% setup,$(lastword $(MAKECMDGOALS)) $(MAKECMDGOALS:setup=)),bats)

# Everything is rebuilt when the settings change, and only after `setup` if that is a goal.
quote = '$(subst ','\'',$(1))'
SETTINGS = $(call quote,$(strip $(COMPILE_C) $(COMPILE_CXX) $(COMPILE_CUDA) $(LDFLAGS)))
REMEMBERED_LINES = $(foreach name,$(REMEMBERED),$(call quote,$(name) := $(subst $$,$$$$,$($(name)))))
$(BUILD)/settings: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo $(SETTINGS) | cmp -s - $@ || { echo $(SETTINGS) > $@ && printf '%s\n' $(REMEMBERED_LINES) > $(@D)/remembered.mk; }

# $(call step,LABEL,COMMAND) prints one short line, or with V=1 the command.
step = $(if $(V),,@echo '  $(1) $@';) mkdir -p $(@D) && $(2)
DEPEND = -MMD -MP -MF $(@:.o=.d)

$(BUILD)/%.c.o: %.c $(BUILD)/settings
	$(call step,CC,$(COMPILE_C) $(DEPEND) -c -o $@ $<)

$(BUILD)/%.cc.o: %.cc $(BUILD)/settings
	$(call step,CXX,$(COMPILE_CXX) $(DEPEND) -c -o $@ $<)

$(BUILD)/%.cu.o: %.cu $(BUILD)/settings
	$(call step,NVCC,$(COMPILE_CUDA) $(DEPEND) -c -o $@ $<)

# isal or zlib. It is found out as the build runs, since `setup` may only just have installed ISA-L.
INFLATER = $(shell cat $(BUILD)/inflater)
$(BUILD)/inflater: FORCE | $(BUILD)/settings
	@found=zlib; [ "$(ISAL)" != no ] && echo 'int main(void) { return 0; }' | $(CC) $(CPPFLAGS) $(LDFLAGS) \
		-include isa-l/igzip_lib.h -x c - -lisal -o /dev/null 2>/dev/null && found=isal; \
		echo $$found | cmp -s - $@ || echo $$found > $@

$(BUILD)/inflate.o: $(BUILD)/inflater $(BUILD)/settings
	$(call step,CC,$(COMPILE_C) $(DEPEND) -c -o $@ lib/io/inflate_$(INFLATER).c)

# The assembler embeds these for NVRTC, unseen by the compiler's list of dependencies.
$(BUILD)/kernels/walkers/sources.c.o: $(shell sed -n 's/^ *EMBED("\(.*\)")$$/\1/p' kernels/walkers/sources.c)

define SIMD_RULE
$$(BUILD)/%.c.$(1).o: %.c $$(BUILD)/settings
	$$(call step,CC,$$(COMPILE_C) -DGP_SIMD_LEVEL=$(1) $$(SIMD_FLAGS_$(1)) $$(SIMD_SPEED) $$(DEPEND) -c -o $$@ $$<)
endef
$(foreach level,$(SIMD_LEVELS),$(eval $(call SIMD_RULE,$(level))))

$(ARCHIVE): $(OBJECTS)
	$(call step,AR,rm -f $@ && $(AR) qcs $@ $^)

$(BIN)/%: $(BUILD)/tools/%.c.o $(ARCHIVE)
	$(call step,LINK,$(LINK) -o $@ $^ $(LIBRARIES))

$(BUILD)/tests/%: $(BUILD)/tests/%.c.o $(ARCHIVE)
	$(call step,LINK,$(LINK) -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES))

# tests/readers/delivery.c simulates a slow pipe.
READER_TESTS := $(BUILD)/tests/unit/readers $(BUILD)/tests/fuzz/readers
$(READER_TESTS): $(patsubst %,$(BUILD)/%.o,$(wildcard tests/readers/*.c))
$(READER_TESTS): private LIBRARIES += -Wl,--wrap=read,--wrap=poll

# The test of gzip once more, with zlib whatever the build has found.
TEST_PROGRAMS += $(BUILD)/tests/unit/gzip_zlib
$(BUILD)/tests/unit/gzip_zlib: $(BUILD)/tests/unit/gzip.c.o $(BUILD)/lib/io/inflate_zlib.c.o $(ARCHIVE)
	$(call step,LINK,$(LINK) -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES))
$(BUILD)/tests/unit/gzip $(BUILD)/tests/unit/gzip_zlib: $(BUILD)/tests/readers/pack.c.o

# The tools again, on a mock GPU that opens and then fails every launch.
$(BUILD)/tests/failing_gpu/%: $(BUILD)/tools/%.c.o $(BUILD)/tests/failing_gpu/runtime.c.o $(ARCHIVE)
	$(call step,LINK,$(LINK) -o $@ $^ $(LIBRARIES))

$(BUILD)/tests/bench/%: $(BUILD)/tests/bench/%.cu.o $(ARCHIVE)
	$(call step,LINK,$(LINK) -o $@ $^ $(LIBRARIES))

LOCATIONS = GPTOOLS_BIN=$(abspath $(BIN)) GPTOOLS_BUILD=$(abspath $(BUILD)) GPTOOLS_SANITIZE=$(SANITIZE)

demo: all
	@PATH=$(abspath $(BIN)):"$$PATH" samples/demo.sh

gallery: all
	@PATH=$(abspath $(BIN)):"$$PATH" samples/gallery.sh $(BUILD)/gallery

test-programs: all $(TEST_PROGRAMS)

test: test-programs
	@$(LOCATIONS) tests/run $(TESTS)

test-gpu test-slow: test-programs
	@$(LOCATIONS) tests/run --$(@:test-%=%) $(TESTS)

bench-programs: test-programs $(BENCH_PROGRAMS)

bench: bench-programs
	@$(LOCATIONS) tests/bench/run $(JOBS)

# libFuzzer is clang's, and needs all the library built its way. RUNS is for each target. The
# inputs are too small for the SIMD code's speed to matter, so that is left unoptimised.
FUZZ_BUILD := $(BUILD)/fuzz
fuzz:
	@$(MAKE) --no-print-directory CC=clang CXX=clang++ CUDA=no BUILD=$(FUZZ_BUILD) BIN=$(FUZZ_BUILD)/bin \
		SANITIZE=address,undefined,fuzzer-no-link SIMD_SPEED=-O0 all \
		$(patsubst %.c,$(FUZZ_BUILD)/%,$(wildcard tests/fuzz/*.c))
	@PATH=$(abspath $(FUZZ_BUILD))/bin:"$$PATH" tests/fuzz/run $(abspath $(FUZZ_BUILD))/tests/fuzz $(RUNS)

$(BUILD)/tests/fuzz/%: LINK += -fsanitize=fuzzer

lint:
	@.make/lint $(FILES) -- $(DEFINES)

format:
	@.make/lint --format

clean:
	rm -rf $(BUILD) $(BIN)

include .make/install.mk
-include $(wildcard $(OBJECTS:.o=.d) $(MAIN_SOURCES:%=$(BUILD)/%.d))
