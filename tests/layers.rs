//! Imports point one way: a layer knows only those after it.

use std::{fs, path::Path};

/// Each with the types that the crate's root exports from it.
const LAYERS: [(&str, &[&str]); 11] = [
    ("scene", &["Scene", "SceneCounter"]),
    ("analytics", &[]),
    ("track", &[]),
    ("detect", &["CountOptions", "Counter", "ExemplarMode", "Exemplars"]),
    ("health", &[]),
    ("runtime", &["Model"]),
    ("models", &["ModelInfo", "ModelOptions", "Precision", "Sampler"]),
    ("frame", &["Picture"]),
    ("files", &[]),
    ("layers", &[]),
    ("kernels", &[]),
];

/// Each file's path and what follows `crate::` in it, up to the end of the statement. Tests may
/// reach anywhere.
fn references(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| references(&entry.unwrap().path()))
            .collect();
    }
    let (name, text) = (path.display().to_string(), fs::read_to_string(path).unwrap());
    let code = text.split("mod tests {").next().filter(|_| !name.ends_with("tests.rs"));
    let code: String =
        code.unwrap_or_default().lines().filter(|line| !line.contains("///")).collect();
    let paths = code.split("crate::").skip(1).filter_map(|rest| rest.split([';', '(']).next());
    paths.map(|path| (name.clone(), path.into())).collect()
}

#[test]
fn no_layer_imports_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, (layer, _)) in LAYERS.iter().enumerate() {
        let references = references(&source.join(layer));
        assert!(
            !references.is_empty() || ["track", "kernels"].contains(layer),
            "{layer} was not read"
        );
        for (file, path) in references {
            for word in path.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
                let is_above =
                    |(name, types): &(&str, &[&str])| *name == word || types.contains(&word);
                assert!(!LAYERS[..index].iter().any(is_above), "{file} uses {word}");
            }
        }
    }
}
