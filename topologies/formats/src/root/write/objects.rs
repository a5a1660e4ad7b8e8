//! Serialises objects as ROOT does.

use crate::root::buffer::{BYTE_COUNT, NEW_CLASS, REFERENCE_BIAS};

/// ROOT's bits for an object that is on the heap and has not been deleted.
const LIVE: u32 = 0x0300_0000;

pub(super) struct Objects {
    pub bytes: Vec<u8>,
    key_length: usize,
}

macro_rules! numbers {
    ($($number:ident),*) => {$(
        pub fn $number(&mut self, value: $number) -> &mut Self {
            self.raw(&value.to_be_bytes())
        }
    )*};
}

impl Objects {
    pub fn new(key_length: usize) -> Self {
        Self { bytes: Vec::new(), key_length }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    numbers!(u16, u32, u64, f32, f64);

    pub fn string(&mut self, text: &str) -> &mut Self {
        match u8::try_from(text.len()) {
            Ok(short @ ..=254) => self.raw(&[short]),
            _ => self.raw(&[255]).u32(text.len() as u32),
        }
        .raw(text.as_bytes())
    }

    fn counted(&mut self, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.u32(0).bytes.len();
        let count = (write(self).bytes.len() - start) as u32 | BYTE_COUNT;
        self.bytes[start - 4..start].copy_from_slice(&count.to_be_bytes());
        self
    }

    /// The members of one class.
    pub fn class(&mut self, version: u16, members: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.counted(|out| members(out.u16(version)))
    }

    /// What a later pointer writes to refer to the next object.
    pub fn reference(&self) -> u32 {
        (self.key_length + self.bytes.len() + REFERENCE_BIAS) as u32
    }

    /// A pointer to an object that is written here.
    pub fn pointer(&mut self, class: &str, version: u16, members: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.counted(|out| out.u32(NEW_CLASS).raw(class.as_bytes()).raw(&[0]).class(version, members))
    }

    pub fn tobject(&mut self) -> &mut Self {
        self.u16(1).u32(0).u32(LIVE)
    }

    pub fn named(&mut self, name: &str, title: &str) -> &mut Self {
        self.class(1, |out| out.tobject().string(name).string(title))
    }

    /// The members of a `TObjArray`.
    pub fn array_members<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) -> &mut Self {
        self.tobject().string("").u32(items.len() as u32).u32(0);
        items.iter().for_each(|item| write(self, item));
        self
    }

    pub fn array<T>(&mut self, items: &[T], write: impl FnMut(&mut Self, &T)) -> &mut Self {
        self.class(3, |out| out.array_members(items, write))
    }
}
