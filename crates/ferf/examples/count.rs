//! Counts what sorting a million numbers takes.

use ferf::Count;

fn main() -> Result<(), ferf::Error> {
    let mut numbers: Vec<u64> = (0..1_000_000u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let ((), counts) = ferf::count("task-clock,page-faults,instructions,branch-misses", || numbers.sort())?;
    for counted in counts {
        match counted.count {
            Count::Exact(value) => println!("{value:>14}  {}", counted.event),
            Count::Estimated(value) => println!("{value:>14}  {} (estimated)", counted.event),
            Count::Unsupported(why) => println!("{:>14}  {}: {why}", "-", counted.event),
            _ => println!("{:>14}  {}", "-", counted.event),
        }
    }
    Ok(())
}
