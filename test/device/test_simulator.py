"""The simulator on PTX written for the purpose. What is defined runs on a real card too."""

import numpy as np
import pytest

import refluent as rf
from refluent import devices
from refluent.devices import arrays

# %data is the parameter, %own this thread's int32 in it, and %t its place in the block.
TEMPLATE = """
.version 7.0
.target sm_70
.address_size 64
{before}
.visible .entry kernel(.param .u64 data) {limits}
{{
  .reg .b64 %data, %own, %rd<4>;
  .reg .b32 %t, %r<8>;
  .reg .f32 %f<4>;
  .reg .pred %p<3>;
  ld.param.u64 %data, [data];
  mov.u32 %t, %tid.x;
  mul.wide.u32 %own, %t, 4;
  add.s64 %own, %own, %data;
  {body}
  ret;
}}
"""


def run(device, body, data=None, *, blocks=1, threads=64, before="", limits="", address=None):
    data = arrays.moved(np.arange(64, dtype=np.int32) if data is None else data, device)
    ptx = TEMPLATE.format(body=body, before=before, limits=limits)
    given = arrays.address_of(data) if address is None else address
    devices.get(device).launch(ptx, "kernel", blocks, threads, [given])
    return data.to_host()


REVERSAL = """
  .shared .align 4 .b8 tile[256];
  mov.u64 %rd0, tile;
  mad.wide.u32 %rd1, %t, 4, %rd0;
  st.shared.u32 [%rd1], %t;
  {}
  mad.wide.s32 %rd2, %t, -4, %rd0;
  cvta.shared.u64 %rd2, %rd2;
  ld.u32 %r0, [%rd2+252];
  st.global.u32 [%own], %r0;
"""


def test_warps_meet_in_shared_memory(gpu):
    assert run(gpu, REVERSAL.format("bar.sync 0;")).tolist() == list(range(63, -1, -1))


def test_a_missing_barrier_gives_a_wrong_answer():
    assert -1 in run("cuda-sim", REVERSAL.format(""))


@pytest.mark.parametrize(
    ("mode", "operand", "clamp", "source"),
    [
        ("up", 3, 0, lambda lane: lane - 3 if lane >= 3 else lane),
        ("down", 3, 31, lambda lane: lane + 3 if lane < 29 else lane),
        ("bfly", 5, 31, lambda lane: lane ^ 5),
        ("idx", 2, 0x181F, lambda lane: lane // 8 * 8 + 2),
    ],
)
def test_shuffles_wait_for_lanes_that_took_longer(gpu, mode, operand, clamp, source):
    body = f"""
      mov.u32 %r1, 0;
      bra COUNT;
    EXCHANGE:
      shfl.sync.{mode}.b32 %r0, %r1, {operand}, {clamp}, -1;
      st.global.u32 [%own], %r0;
      ret;
    COUNT:
      setp.eq.u32 %p0, %r1, %t;
      @%p0 bra EXCHANGE;
      add.u32 %r1, %r1, 1;
      bra COUNT;
    """
    assert run(gpu, body).tolist() == [t // 32 * 32 + source(t % 32) for t in range(64)]


def test_every_thread_of_a_grid_gets_through_a_spin_lock(gpu):
    body = """
    SPIN:
      atom.global.cas.b32 %r0, [%data], 0, 1;
      setp.ne.u32 %p0, %r0, 0;
      @%p0 bra SPIN;
      membar.gl;
      ld.volatile.global.u32 %r1, [%data+4];
      add.u32 %r1, %r1, 1;
      st.volatile.global.u32 [%data+4], %r1;
      membar.gl;
      atom.global.exch.b32 %r0, [%data], 0;
      red.global.add.u32 [%data+8], %t;
    """
    assert run(gpu, body, np.zeros(3, np.int32), blocks=3).tolist() == [0, 192, 3 * 63 * 32]


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [
        ("shl.b32 %r0, 1, 40;", 0),
        ("shr.s32 %r0, -8, 40;", -1),
        ("shr.u32 %r0, -8, 29;", 7),
        ("mul.hi.s32 %r0, -3, 0x40000000;", -1),
        ("mul.hi.u32 %r0, -3, 4;", 3),
        ("rem.s32 %r0, -7, 2;", -1),
        ("bfe.s32 %r0, 0xF0, 4, 4;", -1),
        ("prmt.b32 %r0, 0x03020100, 0x07060584, 0xC410;", -0x7BFF00),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4),
        ("mov.f32 %f0, 0f7F000000; cvt.rzi.s32.f32 %r0, %f0;", 2**31 - 1),
        ("mov.f32 %f0, 0f7FC00000; cvt.rzi.s32.f32 %r0, %f0;", 0),
        ("mov.f32 %f0, 0f40200000; cvt.rni.s32.f32 %r0, %f0;", 2),
        ("add.rp.f32 %f0, 0f3F800000, 0f30000000; mov.b32 %r0, %f0;", 0x3F800001),
        ("mul.ftz.f32 %f0, 0f00800000, 0f3F000000; mov.b32 %r0, %f0;", 0),
        ("min.f32 %f0, 0f7FC00000, 0f3F800000; mov.b32 %r0, %f0;", 0x3F800000),
        ("setp.ltu.f32 %p0, 0f7FC00000, 0f3F800000; selp.u32 %r0, 1, 0, %p0;", 1),
        ("mov.b32 %r1, 0x3C004000; add.rn.f16x2 %r0, %r1, %r1;", 0x40004400),
    ],
)
def test_the_corners_of_instructions(gpu, instructions, expected):
    assert set(run(gpu, f"{instructions} st.global.u32 [%own], %r0;").tolist()) == {expected}


TWO_BARRIERS = "setp.lt.u32 %p0, %t, 32; @%p0 bra OTHER; bar.sync 0; ret; OTHER: bar.sync 0;"
HALF_SHUFFLE = """setp.lt.u32 %p0, %t, 5; @%p0 bra WAIT;
                  shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; WAIT: bar.sync 0;"""
ENDLESS = ".func again() { call.uni again, (); ret; }"
ON_HOST = np.zeros(64, np.int32)


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("st.global.u32 [%own+4], 0;", {}, "offset 256 of an allocation of 256.*thread 63"),
        ("ld.global.u32 %r0, [%own+-4];", {}, "ILLEGAL_ADDRESS: a load of 4 bytes"),
        ("ld.u32 %r0, [%own];", {"address": ON_HOST.ctypes.data}, "at a host address"),
        ("ld.global.v2.u32 {%r0, %r1}, [%data+4];", {}, "MISALIGNED_ADDRESS"),
        (REVERSAL.format(""), {"threads": 96}, "of 256 bytes of shared memory"),
        (TWO_BARRIERS, {}, "wait at different barriers"),
        (HALF_SHUFFLE, {}, "only some lanes of a warp reach the shuffle"),
        ("call.uni again, ();", {"before": ENDLESS}, "the stack has overflowed"),
        ("trap;", {}, "LAUNCH_FAILED"),
        ("", {"threads": 1025}, "no GPU can launch"),
        ("", {"blocks": 2**31}, "no GPU can launch"),
        ("", {"limits": ".maxntid 32, 1, 1"}, "more threads than the kernel allows"),
        (".shared .b8 tile[49153];", {}, "bytes of shared memory, and a GPU allows 49152"),
        ("add.odd.s32 %r0, %t, 1;", {}, "does not know `add.odd.s32`, at line"),
        ("bra NOWHERE;", {}, "there is no label"),
    ],
)
def test_what_a_card_would_refuse_or_get_wrong_is_an_error(body, options, message):
    with pytest.raises(rf.DeviceError, match=message):
        run("cuda-sim", body, **options)
    assert run("cuda-sim", "st.global.u32 [%own], 7;").tolist() == [7] * 64


def test_freed_memory_cannot_be_used_though_it_is_cached():
    stale = arrays.moved(np.zeros(1000, np.int32), "cuda-sim")
    address = arrays.address_of(stale)
    del stale
    with pytest.raises(rf.DeviceError, match="outside every live allocation"):
        run("cuda-sim", "st.global.u32 [%own], 7;", address=address)


def test_new_memory_is_poisoned():
    fresh = arrays.DeviceArray("cuda-sim", devices.get("cuda-sim").allocate(64))
    assert np.isnan(fresh.view(np.float64).to_host()).all()


def test_ptx_that_is_cut_short_is_an_error():
    ptx = TEMPLATE.format(body=REVERSAL.format("bar.sync 0;"), before=ENDLESS, limits="").strip()
    for length in range(len(ptx)):
        with pytest.raises(rf.DeviceError):
            devices.get("cuda-sim").launch(ptx[:length], "kernel", 1, 1, [0])
