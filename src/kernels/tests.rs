//! Seeded property tests: on every instruction set, each kernel agrees with its plain form.

use candle_core::{DType, Device, Result, Shape, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Backend, Conv3x3, Isa, Linear, Norm, Over, Window, Windows, attention, by_rows, conv};
use crate::testing::assert_close;

const CASES: u64 = 40;
/// The forms add in different orders.
const ROUNDING: f32 = 2e-5;
/// Both sides of a product are rounded to 16 bits.
const INTEGER_ROUNDING: f32 = 2e-3;
const F16_ROUNDING: f32 = 2e-2;

struct Draw(ChaCha8Rng);

impl Draw {
    /// As often 1 to 9 as 90 to 800, so that both ragged edges and several blocks occur.
    fn size(&mut self, most: usize) -> usize {
        (most as f32 + 1.0).powf(self.0.random()) as usize
    }

    fn tensor(&mut self, shape: impl Into<Shape>, spread: f32) -> Result<Tensor> {
        let shape = shape.into();
        let values = (0..shape.elem_count()).map(|_| self.0.random_range(-spread..spread));
        Tensor::from_vec(values.collect(), shape, &Device::Cpu)
    }
}

fn agrees_with_plain(case: impl Fn(&mut Draw, Backend) -> Result<Tensor>) -> Result<()> {
    for seed in 0..CASES {
        let run = |backend| case(&mut Draw(ChaCha8Rng::seed_from_u64(seed)), backend);
        let expected = run(Backend::PLAIN)?;
        // candle's `f16` is slow on the CPU.
        let half = (seed % 8 == 0).then_some(Backend::Plain(DType::F16));
        for backend in Isa::available().into_iter().map(Backend::Cpu).chain(half) {
            let allowed = match backend.arithmetic() {
                "f32" => ROUNDING,
                "i16" => INTEGER_ROUNDING,
                _ => F16_ROUNDING,
            };
            assert_close(
                &format!("seed {seed} on {backend:?}"),
                &run(backend)?,
                &expected,
                allowed,
            )?;
        }
    }
    Ok(())
}

#[test]
fn linear_with_each_ending() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let (rows, inputs, outputs) = (draw.size(400), draw.size(900), draw.size(200));
        let weight = draw.tensor((outputs, inputs), 1.0)?;
        let layer = Linear::new(backend, weight, draw.tensor(outputs, 1.0)?)?;
        // Transposed, to take the path of strided input.
        let x = draw.tensor((inputs, rows), 1.0)?.t()?;
        let onto = layer.forward_onto(&x, &draw.tensor((rows, outputs), 1.0)?)?;
        Tensor::cat(&[layer.forward(&x)?, layer.forward_gelu(&x)?, onto], 0)
    })
}

#[test]
fn gelu_is_accurate_over_its_whole_range() -> Result<()> {
    let x = Tensor::arange_step(-12f32, 12.0, 0.003, &Device::Cpu)?.unsqueeze(1)?;
    let exact = x.to_dtype(DType::F64)?.gelu_erf()?.to_dtype(DType::F32)?;
    let one = Tensor::ones((1, 1), DType::F32, &Device::Cpu)?;
    for isa in Isa::available().into_iter().filter(|isa| !isa.has_pairs()) {
        let identity = Linear::new(Backend::Cpu(isa), one.clone(), one.get(0)?.zeros_like()?)?;
        assert_close("GELU", &identity.forward_gelu(&x)?, &exact, 2e-7)?;
        let huge = Tensor::new(&[[-1e9f32], [1e9]], &Device::Cpu)?;
        let limits = identity.forward_gelu(&huge)?.flatten_all()?.to_vec1::<f32>()?;
        assert!(limits[0].abs() < 1e-6 && limits[1] == 1e9, "{limits:?}");
    }
    Ok(())
}

#[test]
fn convolution() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let (inputs, outputs) = (draw.size(100), draw.size(70));
        let shape = (draw.size(30), draw.size(30), inputs);
        let weight = draw.tensor((outputs, inputs, 3, 3), 1.0)?;
        Conv3x3::new(backend, weight, draw.tensor(outputs, 1.0)?)?
            .forward(&draw.tensor(shape, 1.0)?)
    })
}

#[test]
fn plain_convolution_in_bands_is_candles() -> Result<()> {
    for seed in 0..CASES {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        let shape = (draw.size(30), draw.size(9), 3);
        let (weight, x) = (draw.tensor((4, 3, 3, 3), 1.0)?, draw.tensor(shape, 1.0)?);
        let planes = x.permute((2, 0, 1))?.unsqueeze(0)?.contiguous()?;
        let whole = planes.conv2d(&weight, 1, 1, 1, 1)?.squeeze(0)?.permute((1, 2, 0))?;
        let weight = weight.permute((2, 3, 1, 0))?.reshape(((), 4))?;
        assert_close("bands", &conv::plain(&weight, &x, draw.size(2000))?, &whole, ROUNDING)?;
    }
    Ok(())
}

#[test]
fn integer_products_neither_overflow_nor_let_an_outlier_spoil_other_rows() -> Result<()> {
    let (one, mut draw) =
        (Tensor::ones((1, 999), DType::F32, &Device::Cpu)?, Draw(ChaCha8Rng::seed_from_u64(0)));
    let spike = Tensor::new(&[[1e6f32]], &Device::Cpu)?.pad_with_zeros(1, 0, 998)?;
    let rows = Tensor::cat(
        &[&one, &one.neg()?, &spike, &one.zeros_like()?, &draw.tensor((1, 999), 1e-3)?],
        0,
    )?;
    let square =
        |backend| Linear::new(backend, rows.clone(), rows.sum(1)?.zeros_like()?)?.forward(&rows);
    let lengths = (rows.sqr()?.sum_keepdim(1)?.sqrt()? + 1e-9)?;
    let cosines = |backend| square(backend)?.broadcast_div(&lengths)?.broadcast_div(&lengths.t()?);
    assert_close(
        "cosines",
        &cosines(Backend::Cpu(Isa::fastest()))?,
        &cosines(Backend::PLAIN)?,
        1e-3,
    )
}

#[test]
fn rows_in_parts_are_the_whole() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let shape = (draw.size(2000), draw.size(9));
        let inputs = [&draw.tensor(shape, 1.0)?, &draw.tensor(shape, 1.0)?];
        by_rows(backend, inputs, 2 * shape.1, |[a, b]| Tensor::cat(&[b, a], 1))
    })
}

#[test]
fn attention_in_windows() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let (mut blocks, mut tokens) = (Vec::new(), 0);
        for _ in 0..=draw.size(12) {
            let size = draw.size(100);
            blocks.push(tokens..tokens + size);
            tokens += size;
        }
        let window = |queries: &std::ops::Range<usize>| Window {
            queries: queries.clone(),
            blocks: (draw.size(blocks.len()) - 1..blocks.len()).step_by(draw.size(3)).collect(),
        };
        let windows = blocks.iter().map(window).collect();
        let windows = Windows::new(blocks, windows, backend, &Device::Cpu)?;
        let [queries, keys, values] =
            [4.0, 1.0, 1.0].map(|spread| draw.tensor((tokens, 14), spread));
        attention(backend, [&queries?, &keys?, &values?], 7, Some(&windows))
    })
}

#[test]
fn attention_from_flat_to_sharp() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let (rows, tokens, head_width) = (draw.size(400), draw.size(3000), draw.size(70));
        let (width, sharpness) = (head_width * draw.size(4), draw.size(60) as f32);
        let queries = draw.tensor((rows, width), sharpness)?;
        let (keys, values) =
            (draw.tensor((tokens, width), 1.0)?, draw.tensor((tokens, width), 1.0)?);
        attention(backend, [&queries, &keys, &values], head_width, None)
    })
}

#[test]
fn norms_with_and_without_silu() -> Result<()> {
    agrees_with_plain(|draw, backend| {
        let groups = draw.size(32);
        let (cells, width) = (draw.size(400), groups * (7 + draw.size(9)));
        let x = (draw.tensor((cells, width), 5.0)? + 2.0)?;
        let mut results = Vec::new();
        for over in [Over::Cell, Over::Groups(groups)] {
            let (weight, bias) = (draw.tensor(width, 60.0)?, draw.tensor(width, 1.0)?);
            let norm = Norm { backend, over, weight, bias, eps: 1e-5 };
            results.extend([norm.forward(&x)?, norm.forward_silu(&x)?]);
        }
        Tensor::cat(&results, 0)
    })
}

#[test]
fn mismatched_shapes_are_errors() -> Result<()> {
    let backend = Backend::Cpu(Isa::fastest());
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &Device::Cpu);
    let x = zeros(&[2, 5])?;
    assert!(Linear::new(backend, zeros(&[3, 0])?, zeros(&[3])?).is_err());
    assert!(Linear::new(backend, zeros(&[3, 4])?, zeros(&[3])?)?.forward(&x).is_err());
    let conv = Conv3x3::new(backend, zeros(&[3, 4, 3, 3])?, zeros(&[3])?)?;
    assert!(conv.forward(&x.unsqueeze(0)?).is_err());
    assert!(attention(backend, [&x, &x, &x], 0, None).is_err());
    assert!(attention(backend, [&x, &x, &x], 2, None).is_err());
    let (weight, bias) = (zeros(&[5])?, zeros(&[5])?);
    assert!(Norm { backend, over: Over::Groups(2), weight, bias, eps: 1e-5 }.forward(&x).is_err());
    Ok(())
}
