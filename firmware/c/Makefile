TARGET = thumbv7em-none-eabihf
CONVLANE ?= ../..
CARGO_TARGET_DIR ?= $(CURDIR)/target
export CARGO_TARGET_DIR

CFLAGS = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -O2 -Wall -Wextra -Werror -ffreestanding
LIBRARIES = $(addprefix $(CARGO_TARGET_DIR)/$(TARGET)/release/,libmodel.a libconvlane_c.a)

.PHONY: run firmware.elf

run: firmware.elf
	qemu-system-arm -M mps2-an386 -nographic -semihosting-config enable=on,target=native -kernel $<

firmware.elf:
	cd model && cargo build --release
	cd $(CONVLANE) && cargo build --release -p convlane-capi --target $(TARGET)
	arm-none-eabi-gcc $(CFLAGS) -Imodel -I$(CONVLANE)/capi/include main.c board.c $(LIBRARIES) \
		-nostdlib -Tboard.ld -Wl,--gc-sections,-z,noexecstack -o $@
