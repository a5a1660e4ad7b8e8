//! Reads ROOT's serialised objects, whose numbers are big-endian.

use crate::ReadError;
use crate::error::Result;

/// Marks a word as the length of what follows.
pub(super) const BYTE_COUNT: u32 = 0x4000_0000;
/// Marks a word as the place of a class's name, or is all ones if the name follows.
const CLASS: u32 = 0x8000_0000;
pub(super) const NEW_CLASS: u32 = u32::MAX;
/// References count from the start of the key, and are this much too large so that none is 0 or 1.
pub(super) const REFERENCE_BIAS: usize = 2;
/// In a `TObject`'s bits: two more bytes follow.
const IS_REFERENCED: u32 = 1 << 4;

#[derive(Clone, Copy)]
pub(super) struct Buffer<'a> {
    bytes: &'a [u8],
    pub at: usize,
    key_length: usize,
}

/// What a pointer points to.
pub(super) struct Object<'a> {
    pub class: &'a [u8],
    pub members: Buffer<'a>,
}

pub(super) fn garbled() -> ReadError {
    ReadError::damaged("its metadata is garbled")
}

macro_rules! numbers {
    ($($number:ident),*) => {$(
        pub fn $number(&mut self) -> Result<$number> {
            Ok(<$number>::from_be(bytemuck::pod_read_unaligned(self.take(size_of::<$number>())?)))
        }
    )*};
}

impl<'a> Buffer<'a> {
    /// `bytes` come after a key of `key_length` bytes.
    pub fn new(bytes: &'a [u8], key_length: usize) -> Self {
        Self { bytes, at: 0, key_length }
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..length)).ok_or_else(garbled)?;
        self.at += length;
        Ok(taken)
    }

    numbers!(u8, u16, u32, u64, i32);

    /// A position in the file, which takes eight bytes in a large one.
    pub fn seek(&mut self, is_large: bool) -> Result<u64> {
        if is_large { self.u64() } else { self.u32().map(u64::from) }
    }

    pub fn string(&mut self) -> Result<String> {
        let length = match self.u8()? {
            255 => self.u32()? as usize,
            short => short.into(),
        };
        Ok(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    /// Starts on a class's members, and returns its version and where they end.
    pub fn class(&mut self) -> Result<(u16, usize)> {
        let count = self.u32()?.checked_sub(BYTE_COUNT).filter(|&count| count >= 2).ok_or_else(garbled)?;
        let end = self.at + count as usize;
        Ok((self.u16()?, end))
    }

    pub fn skip_class(&mut self) -> Result<()> {
        self.at = self.class()?.1;
        Ok(())
    }

    pub fn skip_tobject(&mut self) -> Result<()> {
        self.take(6)?;
        let extra = if self.u32()? & IS_REFERENCED == 0 { 0 } else { 2 };
        self.take(extra).map(drop)
    }

    /// A `TNamed`'s name.
    pub fn name(&mut self) -> Result<String> {
        let (_, end) = self.class()?;
        let name = self.skip_tobject().and_then(|()| self.string());
        self.at = end;
        name
    }

    /// The earlier place that `reference` names.
    fn referred(&self, reference: u32) -> Result<Self> {
        let at = (reference as usize).checked_sub(self.key_length + REFERENCE_BIAS).filter(|&at| at < self.at);
        Ok(Self { at: at.ok_or_else(garbled)?, ..*self })
    }

    /// Follows a pointer, and goes on after it. An object that was written before is found by its place.
    pub fn pointer(&mut self) -> Result<Option<Object<'a>>> {
        match self.u32()? {
            0 => Ok(None),
            reference if reference & BYTE_COUNT == 0 => {
                let mut earlier = self.referred(reference)?;
                earlier.u32().and_then(|_| earlier.object()).map(Some)
            }
            count => {
                let object = { *self }.object();
                self.at += (count & !BYTE_COUNT) as usize;
                object.map(Some)
            }
        }
    }

    fn object(mut self) -> Result<Object<'a>> {
        let class = match self.u32()? {
            NEW_CLASS => self.class_name()?,
            reference => {
                let mut first = self.referred(reference & !CLASS)?;
                first.u32().and_then(|_| first.class_name())?
            }
        };
        Ok(Object { class, members: self })
    }

    fn class_name(&mut self) -> Result<&'a [u8]> {
        const NAME_BYTES_MAX: usize = 1024;
        let length =
            self.bytes[self.at..].iter().take(NAME_BYTES_MAX).position(|&byte| byte == 0).ok_or_else(garbled)?;
        Ok(&self.take(length + 1)?[..length])
    }

    /// The objects of a `TObjArray`, each with its index.
    pub fn array(&mut self) -> Result<Vec<(usize, Object<'a>)>> {
        let (_, end) = self.class()?;
        self.skip_tobject().and_then(|()| self.string())?;
        let (count, _lower_bound, mut objects) = (self.u32()? as usize, self.u32()?, Vec::new());
        for index in 0..count {
            objects.extend(self.pointer()?.map(|object| (index, object)));
        }
        self.at = end;
        Ok(objects)
    }

    /// An array whose length is another member. A byte before it says whether it is there.
    pub fn counted(&mut self, count: usize, width: usize) -> Result<&'a [u8]> {
        if self.u8()? == 0 { Ok(&[]) } else { self.take(count.saturating_mul(width)) }
    }
}
