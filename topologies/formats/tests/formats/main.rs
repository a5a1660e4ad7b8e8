//! Every format against independent readers and writers, and against damage.

mod check;
mod csv;
mod damage;
mod orc;
mod peers;
