# make                      both images, and their sizes
# make flash ID=0           the main board, with the robot's id, its FLEET_ID and the radio's BAUD
# make flash-wheel          a track's controller; once for each
BUILD ?= build
BAUD ?= 19200
PROGRAMMER ?= usbasp
# The ISP clock period, us. A new MCU runs at 1 MHz, and needs an ISP clock below a quarter of that.
BITCLOCK ?= 8
# The default FLEET_ID: a random number, drawn once per user. plumeswarm.alfath.fleet_id shares it.
FLEET_ID_FILE := $${XDG_CONFIG_HOME:-$$HOME/.config}/plumeswarm/fleet_id
AVRDUDE ?= avrdude -c $(PROGRAMMER) $(if $(PORT),-P $(PORT))

WARNINGS := -std=gnu11 -Wall -Wextra -Werror
AVR_CC := avr-gcc $(WARNINGS) -Os -flto -DF_CPU=16000000UL -I. -Icommon
# From version 12, GCC takes a register's address for a null pointer unless it is told otherwise.
AVR_CC += $(shell avr-gcc --param=min-pagesize=0 -S -xc /dev/null -o - >/dev/null 2>&1 \
	&& echo --param=min-pagesize=0)
SHARED := $(wildcard *.h common/*) Makefile

.PHONY: all rig flash flash-wheel clean

all: $(BUILD)/main.hex $(BUILD)/wheel.hex
	avr-size $(^:.hex=.elf)

rig: $(BUILD)/main.elf $(BUILD)/wheel.elf $(BUILD)/rig

$(BUILD)/main.elf: $(wildcard main/*) $(SHARED) | $(BUILD)
	$(AVR_CC) -mmcu=atmega2560 -o $@ $(filter %.c,$^)

$(BUILD)/wheel.elf: $(wildcard wheel/*) $(SHARED) | $(BUILD)
	$(AVR_CC) -mmcu=atmega8 -o $@ $(filter %.c,$^)

$(BUILD)/rig: $(wildcard rig/* *.h) Makefile | $(BUILD)
	$(CC) $(WARNINGS) -O2 -I. -o $@ $(filter %.c,$^) -lsimavr -lelf -lm

%.hex: %.elf
	avr-objcopy -O ihex -j .text -j .data $< $@

$(BUILD):
	mkdir -p $@

# The fuses select the crystal and a brown-out reset near 4 V, and leave out any boot loader.
flash: $(BUILD)/main.hex
	@[ "$(ID)" -ge 0 ] 2>/dev/null && [ "$(ID)" -le 254 ] \
		|| { echo "ID: give the robot's id, from 0 to 254: make flash ID=0" >&2; exit 2; }
	@case "$(BAUD)" in 9600|19200|38400|57600) ;; \
		*) echo "BAUD: choose from 9600, 19200, 38400, 57600" >&2; exit 2;; esac
	@[ -n "$(FLEET_ID)" ] || [ -e "$(FLEET_ID_FILE)" ] || { \
		mkdir -p "$$(dirname "$(FLEET_ID_FILE)")" && set -C && \
		echo $$(($$(od -An -N4 -tu4 /dev/urandom) % 4294967294 + 1)) > "$(FLEET_ID_FILE)"; }
	@fleet=$(if $(FLEET_ID),"$(FLEET_ID)",$$(tr -d ' \r' < "$(FLEET_ID_FILE)")); \
	[ "$$fleet" -ge 1 ] 2>/dev/null && [ "$$fleet" -le 4294967294 ] || { echo \
		"$(if $(FLEET_ID),FLEET_ID,$(FLEET_ID_FILE)): expected 1 to 4294967294, got '$$fleet'" >&2; \
		exit 2; }; \
	fleet=$$(expr "$$fleet" + 0); echo "robot id $(ID), fleet_id $$fleet"; \
	bytes=$$((fleet & 255)),$$((fleet >> 8 & 255)),$$((fleet >> 16 & 255)),$$((fleet >> 24)); \
	$(AVRDUDE) -B $(BITCLOCK) -p m2560 -U flash:w:$<:i \
		-U eeprom:w:$$(expr $(ID) + 0),$$(($(BAUD) / 1200)),$$bytes:m \
		-U lfuse:w:0xFF:m -U hfuse:w:0xD9:m -U efuse:w:0xFC:m

flash-wheel: $(BUILD)/wheel.hex
	$(AVRDUDE) -B $(BITCLOCK) -p m8 -U flash:w:$<:i -U lfuse:w:0x3F:m -U hfuse:w:0xC9:m

clean:
	rm -f $(addprefix $(BUILD)/,main.elf main.hex wheel.elf wheel.hex rig)
