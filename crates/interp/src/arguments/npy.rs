//! Arrays in NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use lxopt_ir::Scalar;
use npyz::{NpyFile, Order, WriterBuilder};

use super::{ArgumentError, Array};

/// An element type as `npyz` knows it.
trait Element: npyz::Deserialize + npyz::AutoSerialize {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! elements {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Element for $ty {
            fn from_word(word: u64) -> Self { $from(word) }
            fn to_word(self) -> u64 { $to(self) }
        }
    )*};
    ($($ty:ty),*) => { elements! { $($ty: |word| word as $ty, |value| value as u64;)* } };
}

elements!(i8, i16, i32, i64, u8, u16, u32, u64);
elements! {
    bool: |word| word != 0, u64::from;
    f32: |word| f32::from_bits(word as u32), |value: f32| u64::from(value.to_bits());
    f64: f64::from_bits, f64::to_bits;
}

macro_rules! with_element {
    ($scalar:expr, $function:ident $arguments:tt) => {
        match $scalar {
            Scalar::Bool => $function::<bool> $arguments,
            Scalar::I8 => $function::<i8> $arguments,
            Scalar::I16 => $function::<i16> $arguments,
            Scalar::I32 => $function::<i32> $arguments,
            Scalar::I64 | Scalar::Index => $function::<i64> $arguments,
            Scalar::U8 => $function::<u8> $arguments,
            Scalar::U16 => $function::<u16> $arguments,
            Scalar::U32 => $function::<u32> $arguments,
            Scalar::U64 => $function::<u64> $arguments,
            Scalar::F32 => $function::<f32> $arguments,
            Scalar::F64 => $function::<f64> $arguments,
        }
    };
}

impl Array {
    /// Takes its elements from a file of the same type and extents, in C's or Fortran's order.
    pub fn load(&mut self, path: &Path) -> Result<(), ArgumentError> {
        with_element!(self.scalar(), read(self, path)).map_err(|error| file_error(path, &error))
    }

    /// The extents of the array in a file.
    pub fn extents_in(path: &Path) -> Result<Vec<i64>, ArgumentError> {
        let file = open(path).map_err(|error| file_error(path, &error))?;
        Ok(file.shape().iter().map(|&extent| extent as i64).collect())
    }

    /// Writes its elements to a file.
    pub fn save(&self, path: &Path) -> Result<(), ArgumentError> {
        with_element!(self.scalar(), write(self, path)).map_err(|error| file_error(path, &error))
    }

    fn file_shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.len as u64).collect()
    }
}

fn file_error(path: &Path, error: &io::Error) -> ArgumentError {
    ArgumentError::File { path: path.into(), reason: error.to_string() }
}

fn open(path: &Path) -> io::Result<NpyFile<BufReader<File>>> {
    NpyFile::new(BufReader::new(File::open(path)?))
}

fn read<T: Element>(array: &mut Array, path: &Path) -> io::Result<()> {
    let file = open(path)?;
    let (shape, held) = (array.file_shape(), file.dtype().descr());
    if file.shape() != shape {
        let message = format!("its shape is {:?}, but the array's is {shape:?}", file.shape());
        return Err(io::Error::other(message));
    }
    let is_transposed = file.order() == Order::Fortran;
    let wrong_type =
        |_| io::Error::other(format!("it holds {held}, but the array holds {}", array.scalar()));
    let elements = file.data::<T>().map_err(wrong_type)?;
    let words: Vec<_> =
        elements.map(|element| element.map(T::to_word)).collect::<io::Result<_>>()?;
    let axes = array.axes.clone();
    array.set_each(|subscripts| {
        let positions = subscripts.iter().zip(&axes);
        let step =
            |at: i64, (subscript, axis): (&i64, &super::Axis)| at * axis.len + subscript - axis.low;
        let at =
            if is_transposed { positions.rev().fold(0, step) } else { positions.fold(0, step) };
        words[at as usize]
    });
    Ok(())
}

fn write<T: Element>(array: &Array, path: &Path) -> io::Result<()> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::<T>::new().default_dtype().shape(&array.file_shape());
    let mut writer = options.writer(&mut bytes).begin_nd()?;
    writer.extend(array.values().into_iter().map(|value| T::from_word(value.bits)))?;
    writer.finish()?;
    std::fs::write(path, bytes)
}
