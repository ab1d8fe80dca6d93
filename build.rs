//! Compiles the CUDA kernels to PTX, for the same architecture as candle's.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    {
        let is_header =
            |path: &std::path::PathBuf| path.extension().is_some_and(|end| end == "cuh");
        let files = std::fs::read_dir("src/kernels/cuda")?.flatten().map(|file| file.path());
        cudaforge::KernelBuilder::new()
            .source_files(["src/kernels/cuda/kernels.cu"])
            .watch(files.filter(is_header))
            .args(["-std=c++17", "-O3"])
            .build_ptx()?;
    }
    Ok(())
}
