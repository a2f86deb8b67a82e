"""Dynamic programming, counting and checksums: integers, element by element."""

import numpy as np
import pytest

from support import check


def integers(high, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, high, shape, dtype=dtype)


def floyd_warshall(path):
    for k in range(path.shape[0]):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@pytest.mark.parametrize("n", [10, 400])
def test_floyd_warshall(n):
    check(floyd_warshall, integers(999, n, n) + 1)


def pairs_with(first, second):
    return 1 if first + second == 3 else 0


def nussinov(bases):
    n = len(bases)
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            table[i, j] = max(table[i, j], table[i, j - 1], table[i + 1, j])
            if i < j - 1:
                table[i, j] = max(table[i, j], table[i + 1, j - 1] + pairs_with(bases[i], bases[j]))
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


def test_nussinov():
    check(nussinov, integers(4, 40))


def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1, dtype=np.int64)
    for weight, value in zip(weights, values, strict=True):
        if weight <= capacity:
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best[-1]


def test_knapsack():
    compiled = check(knapsack, integers(90, 60) + 1, integers(500, 60), 1000)
    check(compiled, integers(90, 60) + 1, integers(500, 60), 50)


def histogram(samples, bins):
    counts = np.zeros(bins, dtype=np.int64)
    low, high = samples.min(), samples.max()
    for sample in samples:
        counts[min(int((sample - low) / (high - low) * bins), bins - 1)] += 1
    return counts


def test_histogram():
    check(histogram, np.random.default_rng(0).normal(size=5000), 32)


def equalize(image):
    counts = np.zeros(256, dtype=np.int64)
    np.add.at(counts, image.ravel(), 1)
    levels = np.cumsum(counts) * 255 // image.size
    return levels.astype(np.uint8)[image]


@pytest.mark.parametrize("shape", [(5, 9), (600, 801)])
def test_equalize(shape):
    check(equalize, integers(200, *shape, dtype=np.uint8))


def radial_profile(data, radius, rings):
    edge = radius.max()
    profile = np.zeros(rings)
    for i in range(rings):
        inside = np.logical_and(edge * i / rings <= radius, radius < edge * (i + 1) / rings)
        profile[i] = data[inside].mean()
    return profile


@pytest.mark.parametrize("n", [300, 300_000])
def test_radial_profile(n):
    check(radial_profile, *np.random.default_rng(0).random((2, n)), 12)


def crc16(data, polynomial=0x8408):
    crc = 0xFFFF
    for byte in data:
        bits = 0xFF & int(byte)
        for _ in range(8):
            if (crc & 1) ^ (bits & 1):
                crc = (crc >> 1) ^ polynomial
            else:
                crc >>= 1
            bits >>= 1
    crc = ~crc & 0xFFFF
    return ((crc << 8) | (crc >> 8)) & 0xFFFF


@pytest.mark.parametrize("n", [0, 2000])
def test_crc16(n):
    check(crc16, integers(256, n, dtype=np.uint8))


def primes_below(n):
    is_prime = np.ones(n, dtype=bool)
    is_prime[:2] = False
    for p in range(2, int(n**0.5) + 1):
        if is_prime[p]:
            is_prime[p * p :: p] = False
    return np.flatnonzero(is_prime)


@pytest.mark.parametrize("n", [30, 1_000_000])
def test_sieve(n):
    check(primes_below, n)
