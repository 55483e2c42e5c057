//! Functions to put probes in.

use std::hint::black_box;

struct Point {
    x: i32,
    y: u64,
}

mod geometry {
    #[inline(never)]
    pub(crate) fn area(point: &crate::Point, scale: u32) -> u64 {
        let side = point.x.unsigned_abs() as u64 * u64::from(scale);
        side * std::hint::black_box(point).y
    }
}

#[inline(never)]
#[no_mangle]
extern "C" fn triple(number: u32) -> u32 {
    let tripled = number.wrapping_mul(3);
    black_box(tripled)
}

fn main() {
    println!("{}", geometry::area(black_box(&Point { x: -4, y: 0 }), triple(black_box(7))));
}
