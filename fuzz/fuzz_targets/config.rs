//! The `config.yaml` beside a checkpoint.

#![no_main]

libfuzzer_sys::fuzz_target!(|config: &[u8]| {
    codi_fuzz::describe_checkpoint(codi_fuzz::PICKLE, config);
});
