"""Reads cuobjdump's listing of bench/gpu/kernel_sizes.cu, and prints the table of docs/figures.md."""

import re
import sys
from dataclasses import dataclass

TILE_ELEMENTS = {"axpy": 4, "stencil": 8}  # As in for_each_kernel.cuh.
MOST_RATIO = 1.3
LEAST_AXPY_BYTES_IN_FLIGHT = 32 * 1024

# Of sm_90.
SM_THREADS = 2048
SM_REGISTERS = 65536
BLOCK_THREADS = 256
REGISTER_STEP = 8


@dataclass
class Kernel:
    instructions: list[str]
    registers: int

    def path_length(self) -> int:
        """Up to the first exit after a store, with no branch taken: an interior element's path, or a tile's."""
        stored = self.first("STG")
        return stored + Kernel(self.instructions[stored:], 0).first("EXIT") + 1

    def bytes_in_flight(self) -> int:
        """On a full SM, by the loads of floats that a thread issues before its first store."""
        loads = sum("LDG" in each for each in self.instructions[: self.first("STG")])
        block_registers = -(-self.registers // REGISTER_STEP) * REGISTER_STEP * BLOCK_THREADS
        return 4 * loads * min(SM_THREADS, SM_REGISTERS // block_registers * BLOCK_THREADS)

    def first(self, opcode: str) -> int:
        return next(i for i, each in enumerate(self.instructions) if opcode in each)


def find_kernel(listing: str, pattern: str) -> Kernel:
    code = re.search(rf"Function : (\S*{pattern}\S*)(.*?)(?:Function|\Z)", listing, re.DOTALL)
    usage = code and re.search(rf"Function {code[1]}:\s+REG:(\d+)", listing)
    if code is None or usage is None:
        sys.exit(f"No kernel matches {pattern}")
    return Kernel(re.findall(r"/\*[0-9a-f]{4}\*/\s+(.*?);", code[2]), int(usage[1]))


def main() -> int:
    listing = sys.stdin.read()
    print("| sm_90 | Instructions for each element | By hand | Ratio | KB in flight on an SM | By hand |")
    print("|---|---|---|---|---|---|")
    holds = True
    for name, elements in TILE_ELEMENTS.items():
        own = find_kernel(listing, rf"for_each_kernel\S*{name}")
        by_hand = find_kernel(listing, f"{name}_by_hand")
        each = own.path_length() / elements
        ratio = each / by_hand.path_length()
        in_flight = f"{own.bytes_in_flight() // 1024} | {by_hand.bytes_in_flight() // 1024}"
        print(f"| {name} | {each:.1f} | {by_hand.path_length()} | {ratio:.2f} | {in_flight} |")
        is_starved = name == "axpy" and own.bytes_in_flight() < LEAST_AXPY_BYTES_IN_FLIGHT
        holds = holds and ratio <= MOST_RATIO and not is_starved
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
