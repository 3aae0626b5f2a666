//! An ordinary cudarc program, which the tests build against several versions.

use cudarc::driver::{CudaContext, DriverError};

fn round_trip() -> Result<Vec<f32>, DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let (mut first, mut second) = (stream.alloc_zeros::<f32>(3)?, stream.alloc_zeros::<f32>(3)?);
    let mut back = vec![0.0; 3];
    stream.memcpy_htod(&[1.0, 2.0, 3.0], &mut first)?;
    stream.memcpy_dtod(&first, &mut second)?;
    stream.memcpy_dtoh(&second, &mut back)?;
    stream.synchronize().map(|()| back)
}

fn main() -> Result<(), DriverError> {
    println!("{:?}", round_trip()?);
    Ok(())
}

#[test]
fn bytes_come_back() {
    assert_eq!(round_trip().unwrap(), [1.0, 2.0, 3.0]);
}
