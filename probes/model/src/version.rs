//! Dotted release numbers. Each product has a type of its own, so that CUDA 12.8 is never compared with a cuDNN.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

/// What a [`Version`] is a release of.
pub mod product {
    pub enum AnyProduct {}
    pub enum CudnnProduct {}
    pub enum CudaProduct {}
    pub enum DriverProduct {}
    pub enum PythonProduct {}
}

/// Such as 9.10.2.
pub type CudnnVersion = Version<product::CudnnProduct>;
/// Such as 12.8.
pub type CudaVersion = Version<product::CudaProduct>;
/// Such as 570.133.07.
pub type DriverVersion = Version<product::DriverProduct>;
/// Such as 3.11.
pub type PythonVersion = Version<product::PythonProduct>;

/// Compares by number, so 9.10 is later than 9.9 and 12 equals 12.0. Prints as it was written.
pub struct Version<Product = product::AnyProduct> {
    numbers: Vec<u32>,
    text: String,
    product: PhantomData<Product>,
}

/// Text that is not a dotted number.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version such as 9.10 or 570.86.15")]
pub struct NotAVersion(String);

impl CudaVersion {
    /// CUDA's own encoding, in which 12080 is 12.8.
    pub fn decode(number: u32) -> Self {
        Self::new(&[number / 1000, number % 1000 / 10])
    }
}

impl CudnnVersion {
    /// cuDNN's own encoding, which gained a digit in 9: 8907 is 8.9.7 and 91002 is 9.10.2.
    pub fn decode(number: u32) -> Self {
        let unit = if number < 10_000 { 1000 } else { 10_000 };
        Self::new(&[number / unit, number % unit / 100, number % 100])
    }
}

impl<Product> Version<Product> {
    /// The version made of these numbers.
    pub fn new(numbers: &[u32]) -> Self {
        let parts: Vec<String> = numbers.iter().map(u32::to_string).collect();
        Self { numbers: numbers.to_vec(), text: parts.join("."), product: PhantomData }
    }

    /// The same numbers, taken as a release of another product.
    pub fn cast<Other>(&self) -> Version<Other> {
        Version { numbers: self.numbers.clone(), text: self.text.clone(), product: PhantomData }
    }

    /// The numbers that `text` starts with: 2.8.0 for `2.8.0+cu128`.
    pub fn leading(text: &str) -> Option<Self> {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        text[..end].trim_end_matches('.').parse().ok()
    }

    /// The first number.
    pub fn major(&self) -> u32 {
        self.number(0)
    }

    /// The second number, or 0.
    pub fn minor(&self) -> u32 {
        self.number(1)
    }

    /// The numbers as written.
    pub fn numbers(&self) -> &[u32] {
        &self.numbers
    }

    /// At most the first `count` numbers.
    pub fn first(&self, count: usize) -> Self {
        Self::new(&self.numbers[..count.min(self.numbers.len())])
    }

    fn number(&self, index: usize) -> u32 {
        self.numbers.get(index).copied().unwrap_or(0)
    }
}

impl<Product> FromStr for Version<Product> {
    type Err = NotAVersion;

    fn from_str(text: &str) -> Result<Self, NotAVersion> {
        let number = |part: &str| if part.starts_with('+') { None } else { part.parse().ok() };
        let numbers: Option<Vec<u32>> = text.split('.').map(number).collect();
        let numbers = numbers.ok_or_else(|| NotAVersion(text.to_owned()))?;
        Ok(Self { numbers, text: text.to_owned(), product: PhantomData })
    }
}

impl<Product> Clone for Version<Product> {
    fn clone(&self) -> Self {
        self.cast()
    }
}

impl<Product> Default for Version<Product> {
    fn default() -> Self {
        Self::new(&[0])
    }
}

impl<Product> fmt::Debug for Version<Product> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl<Product> Ord for Version<Product> {
    fn cmp(&self, other: &Self) -> Ordering {
        let indexes = 0..self.numbers.len().max(other.numbers.len());
        indexes.clone().map(|i| self.number(i)).cmp(indexes.map(|i| other.number(i)))
    }
}

impl<Product> PartialOrd for Version<Product> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<Product> PartialEq for Version<Product> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<Product> Eq for Version<Product> {}

impl<Product> fmt::Display for Version<Product> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl<Product> serde::Serialize for Version<Product> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, Product> serde::Deserialize<'de> for Version<Product> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_nvidias_numbers() {
        assert_eq!(CudnnVersion::decode(7605).to_string(), "7.6.5");
        assert_eq!(CudnnVersion::decode(8907).to_string(), "8.9.7");
        assert_eq!(CudnnVersion::decode(91002).to_string(), "9.10.2");
        assert_eq!(CudnnVersion::decode(100_100).to_string(), "10.1.0");
        assert_eq!(CudaVersion::decode(13050).to_string(), "13.5");
    }

    #[test]
    fn keeps_leading_zeros_and_drops_suffixes() {
        assert_eq!(<Version>::leading("570.133.07 x").unwrap().to_string(), "570.133.07");
        assert_eq!(<Version>::leading("2.9.0.dev1+cu128").unwrap().to_string(), "2.9.0");
        for bad in ["", "9.", ".9", "9..1", "+9", "nine", "99999999999"] {
            assert!(bad.parse::<Version>().is_err(), "{bad}");
        }
    }

    #[test]
    fn orders_like_the_padded_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = || {
            let mut numbers: Vec<u32> = (0..random.usize(1..4)).map(|_| random.u32(0..12)).collect();
            let version: Version = <Version>::new(&numbers).to_string().parse().unwrap();
            numbers.resize(3, 0);
            (version, numbers)
        };
        for _ in 0..2000 {
            let (a, b) = (sample(), sample());
            assert_eq!(a.0.cmp(&b.0), a.1.cmp(&b.1));
        }
    }
}
