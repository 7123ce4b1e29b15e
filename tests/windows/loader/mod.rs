//! The DLL search order and the PE reader, held against the real loader and real DLLs.

#[path = "../../../probes/loader/tests/common/damage.rs"]
mod damage;
mod reading;
mod search_order;
