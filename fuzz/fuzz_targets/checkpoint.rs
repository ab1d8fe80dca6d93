//! The pickle of a CoDi or URM checkpoint.

#![no_main]

libfuzzer_sys::fuzz_target!(|pickle: &[u8]| {
    codi_fuzz::describe_checkpoint(pickle, codi_fuzz::CONFIG);
});
