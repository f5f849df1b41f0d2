"""The size of pairwise plans, beside the sizes recorded for PICT and the smallest known."""

import time
from itertools import combinations

import evenhand

MODELS = {
    "3^4": ([3] * 4, 2, 12, 9),
    "3^13": ([3] * 13, 2, 19, 15),
    "4^15 3^17 2^29": ([4] * 15 + [3] * 17 + [2] * 29, 2, 38, 28),
    "4 3^39 2^35": ([4] + [3] * 39 + [2] * 35, 2, 28, 20),
    "2^100": ([2] * 100, 2, 16, 10),
    "10^20": ([10] * 20, 2, 213, 155),
    "10 7 2^2": ([10, 7, 2, 2], 2, "", 70),
    "10 7 2^2, strength 3": ([10, 7, 2, 2], 3, "", 140),
}

print("| Model | Evenhand | PICT | Smallest known | Seconds |")
for name, (sizes, strength, pict, best) in MODELS.items():
    start = time.perf_counter()
    attributes = {f"a{at}": list(map(str, range(size))) for at, size in enumerate(sizes)}
    found = evenhand.cover(attributes, strength=strength)
    seconds = time.perf_counter() - start
    covered = {each for row in found["rows"] for each in combinations(row.items(), strength)}
    assert len(covered) == found["total"]
    print(f"| {name} | {len(found['rows'])} | {pict} | {best} | {seconds:.1f} |", flush=True)
