//! The arithmetic operators of [`Aff`], for values and references alike.

use std::borrow::Borrow;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use crate::Aff;

macro_rules! additive {
    ($trait:ident, $method:ident, $sign:literal, $left:ty) => {
        impl $trait<&Aff> for $left {
            type Output = Aff;
            fn $method(self, other: &Aff) -> Aff {
                self.combine(1, other, $sign)
            }
        }

        impl $trait<Aff> for $left {
            type Output = Aff;
            fn $method(self, other: Aff) -> Aff {
                self.$method(&other)
            }
        }

        impl $trait<i64> for $left {
            type Output = Aff;
            fn $method(self, other: i64) -> Aff {
                Aff::from(self).shifted(i128::from(other).saturating_mul($sign))
            }
        }
    };
}

macro_rules! operators {
    ($left:ty) => {
        additive!(Add, add, 1, $left);
        additive!(Sub, sub, -1, $left);

        impl Mul<i64> for $left {
            type Output = Aff;
            fn mul(self, factor: i64) -> Aff {
                self.combine(factor, &Aff::default(), 0)
            }
        }

        impl Neg for $left {
            type Output = Aff;
            fn neg(self) -> Aff {
                self * -1
            }
        }
    };
}

operators!(Aff);
operators!(&Aff);

impl<T: Into<Aff>> AddAssign<T> for Aff {
    fn add_assign(&mut self, other: T) {
        *self = &*self + other.into();
    }
}

impl<T: Into<Aff>> SubAssign<T> for Aff {
    fn sub_assign(&mut self, other: T) {
        *self = &*self - other.into();
    }
}

impl<T: Borrow<Aff>> Sum<T> for Aff {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Aff {
        terms.fold(Aff::default(), |sum, term| sum + term.borrow())
    }
}
