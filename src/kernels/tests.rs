//! Seeded property tests: on every instruction set, and with CUDA, each kernel agrees with candle's
//! plain operations on the CPU.

use candle_core::{DType, Device, Shape};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::testing::{assert_close, reduced_targets, targets};

const CASES: u64 = 40;
/// The forms add in different orders.
const ROUNDING: f32 = 2e-5;
/// Both sides of a product are rounded to 16 bits.
const INTEGER_ROUNDING: f32 = 2e-3;
/// Both sides are rounded to 11 bits.
const TF32_ROUNDING: f32 = 2e-3;
/// Likewise, also in attention, whose softmax magnifies the error.
const F16_ROUNDING: f32 = 2e-2;

struct Draw(ChaCha8Rng, Device);

impl Draw {
    /// As often 1 to 9 as 90 to 800, so that both ragged edges and several blocks occur.
    fn size(&mut self, max: usize) -> usize {
        (max as f32 + 1.0).powf(self.0.random()) as usize
    }

    fn tensor(&mut self, shape: impl Into<Shape>, spread: f32) -> Result<Tensor> {
        let shape = shape.into();
        let values = (0..shape.elem_count()).map(|_| self.0.random_range(-spread..spread));
        Tensor::from_vec(values.collect(), shape, &self.1)
    }
}

fn fast_forms() -> Vec<(Device, Backend)> {
    match cfg!(feature = "cuda") {
        true => [targets(), reduced_targets()].concat(),
        false => Isa::available().into_iter().map(|isa| (Device::Cpu, Backend::Cpu(isa))).collect(),
    }
}

fn agrees_with_reference(case: impl Fn(&mut Draw, Backend) -> Result<Tensor>) -> Result<()> {
    for seed in 0..CASES {
        let run =
            |device, backend| case(&mut Draw(ChaCha8Rng::seed_from_u64(seed), device), backend);
        let expected = run(Device::Cpu, Backend::Reference)?;
        for (device, backend) in fast_forms() {
            let allowed = match backend.arithmetic() {
                "f32" => ROUNDING,
                "i16" => INTEGER_ROUNDING,
                "tf32" => TF32_ROUNDING,
                _ => F16_ROUNDING,
            };
            assert_close(
                &format!("seed {seed} on {backend:?}"),
                &run(device, backend)?,
                &expected,
                allowed,
            )?;
        }
    }
    Ok(())
}

/// For operations that go by the device: `case` gives the operation's result and candle's.
fn equals_candle(case: impl Fn(&mut Draw) -> Result<[Tensor; 2]>) -> Result<()> {
    for seed in 0..CASES {
        let [actual, expected] =
            case(&mut Draw(ChaCha8Rng::seed_from_u64(seed), targets().remove(0).0))?;
        assert_close(&format!("seed {seed}"), &actual, &expected, ROUNDING)?;
    }
    Ok(())
}

#[test]
fn linear_with_each_ending() -> Result<()> {
    agrees_with_reference(|draw, backend| {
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
    agrees_with_reference(|draw, backend| {
        let (inputs, outputs) = (draw.size(100), draw.size(70));
        let shape = (draw.size(30), draw.size(30), inputs);
        let (side, stride) =
            [(3, 1), (3, 1), (1, 1), (1, 2), (3, 2), (7, 2)][draw.0.random_range(0..6)];
        let weight = draw.tensor((outputs, inputs, side, side), 1.0)?;
        Conv::new(backend, weight, draw.tensor(outputs, 1.0)?, stride)?
            .forward(&draw.tensor(shape, 1.0)?)
    })
}

#[test]
fn pooling_and_enlarging() -> Result<()> {
    equals_candle(|draw| {
        let shape @ (rows, columns, _) = (2 * draw.size(9), 2 * draw.size(9), draw.size(40));
        let x = draw.tensor(shape, 1.0)?.abs()?;
        let planes = x.to_device(&Device::Cpu)?.permute((2, 0, 1))?.unsqueeze(0)?.contiguous()?;
        let padded = planes.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?;
        let expected = [
            padded.max_pool2d_with_stride(3, 2),
            planes.avg_pool2d(2),
            planes.upsample_nearest2d(2 * rows, 2 * columns),
        ];
        let expected = expected.map(|planes| planes?.squeeze(0)?.permute((1, 2, 0)));
        Ok([joined([max_pool(&x), halve(&x), double(&x)])?, joined(expected)?])
    })
}

fn joined<const N: usize>(parts: [Result<Tensor>; N]) -> Result<Tensor> {
    let flat = parts.into_iter().map(|part| part?.flatten_all()?.to_device(&Device::Cpu));
    Tensor::cat(&flat.collect::<Result<Vec<_>>>()?, 0)
}

#[test]
fn strided_copies_and_gathers() -> Result<()> {
    equals_candle(|draw| {
        let (a, b, c) = (draw.size(9), draw.size(30), 1 + draw.size(30));
        let (turned, axis) = (draw.tensor((c, a, b), 1.0)?.permute((1, 2, 0))?, draw.size(3) - 1);
        let parts = [
            draw.tensor((a, b, c + 2), 1.0)?.narrow(2, 1, c)?,
            draw.tensor((1, b, 1), 1.0)?.expand((a, b, c))?,
            turned.clone(),
        ];
        let bytes = (turned.abs()? * 200.0)?.to_dtype(DType::U8)?.t()?;
        let (table, rows) = (draw.tensor((a, b), 1.0)?, [a - 1, 0, a / 2, a - 1]);
        let actual = [
            concat(&parts, axis),
            contiguous(&bytes)?.to_dtype(DType::F32),
            RowIndices::new(&rows, &draw.1)?.select(&table),
        ];
        let indices = Tensor::new(&rows.map(|row| row as u32), &draw.1)?;
        let expected = [
            Tensor::cat(&parts, axis),
            bytes.to_dtype(DType::F32),
            table.index_select(&indices, 0),
        ];
        Ok([joined(actual)?, joined(expected)?])
    })
}

#[test]
fn reductions_and_projections() -> Result<()> {
    equals_candle(|draw| {
        let (shape, axis) = ((draw.size(50), draw.size(16), draw.size(400)), draw.size(3) - 1);
        let (x, vectors) = (draw.tensor(shape, 1.0)?, draw.tensor((shape.1, shape.2), 1.0)?);
        let rows = x.flatten_to(1)?.pad_with_zeros(0, 0, 1)?;
        let actual = [
            reduce(&x, axis, Reduction::Mean),
            reduce(&x, axis, Reduction::Max),
            project(&rows, &vectors),
        ];
        let directions = rows.broadcast_div(&row_lengths(&rows)?)?;
        Ok([
            joined(actual)?,
            joined([x.mean(axis), x.max(axis), directions.matmul(&vectors.t()?)])?,
        ])
    })
}

#[test]
fn resampling_is_the_product_with_its_matrix() -> Result<()> {
    agrees_with_reference(|draw, backend| {
        let shape = [draw.size(300), draw.size(300), draw.size(5)];
        let axes = [shape[0], shape[1]].map(|from| {
            let count = draw.size(200);
            let step = from as f64 / count as f64;
            let filters = [
                Filter::Cubic,
                Filter::Triangle { radius: 1.0 },
                Filter::Triangle { radius: step.max(1.0) },
            ];
            Axis {
                first: (step - 1.0) / 2.0,
                step,
                count,
                filter: filters[draw.0.random_range(0..3)],
            }
        });
        let map = draw.tensor(&shape, 1.0)?;
        if !matches!(backend, Backend::Reference) {
            return resample(&map, &axes);
        }
        let [down, across] = [0, 1].map(|at| {
            Tensor::from_vec(axes[at].matrix(shape[at]), (axes[at].count, shape[at]), &draw.1)
        });
        let lines = down?.matmul(&map.flatten_from(1)?)?.reshape(((), shape[1], shape[2]))?;
        let across = across?;
        let lines = (0..axes[0].count).map(|row| across.matmul(&lines.get(row)?));
        Tensor::stack(&lines.collect::<Result<Vec<_>>>()?, 0)
    })
}

#[test]
fn no_operation_turns_an_overflow_into_a_number() -> Result<()> {
    for ((device, backend), bad) in
        fast_forms().into_iter().flat_map(|form| [(form.clone(), f32::NAN), (form, f32::INFINITY)])
    {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(0), device.clone());
        let x = Tensor::new(&[[1.0, 2.0, 3.0, bad], [1.0; 4]], &device)?;
        let (weight, bias) = (draw.tensor(4, 1.0)?, draw.tensor(4, 1.0)?);
        let norm =
            |over| Norm { backend, over, weight: weight.clone(), bias: bias.clone(), eps: 1e-5 };
        let (clamp, finite) = (Activation::Clamp(-1.0, 1.0), draw.tensor((2, 4), 1.0)?);
        let results = [
            clamp.apply(&x)?,
            Activation::RELU.apply(&x)?,
            norm(Over::Cell).forward_with(&x, clamp)?,
            norm(Over::Groups(2)).forward_silu(&x)?,
            Linear::new(backend, draw.tensor((4, 4), 1.0)?, bias.clone())?.forward_gelu(&x)?,
            attention(backend, [&finite, &finite, &x], 4, None)?,
            max_pool(&x.unsqueeze(2)?)?,
            project(&x, &finite)?,
        ];
        for (index, result) in results.iter().enumerate() {
            let values = result.flatten_all()?.to_vec1::<f32>()?;
            assert!(
                !values.iter().all(|value| value.is_finite()),
                "{index} on {backend:?}: {values:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn integer_products_neither_overflow_nor_let_an_outlier_spoil_other_rows() -> Result<()> {
    let (one, mut draw) = (
        Tensor::ones((1, 999), DType::F32, &Device::Cpu)?,
        Draw(ChaCha8Rng::seed_from_u64(0), Device::Cpu),
    );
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
        &cosines(Backend::Reference)?,
        1e-3,
    )
}

#[test]
fn rows_in_parts_are_the_whole() -> Result<()> {
    agrees_with_reference(|draw, backend| {
        let shape = (draw.size(2000), draw.size(9));
        let inputs = [&draw.tensor(shape, 1.0)?, &draw.tensor(shape, 1.0)?];
        by_rows(backend, inputs, 2 * shape.1, |[a, b]| Tensor::cat(&[b, a], 1))
    })
}

#[test]
fn attention_in_windows() -> Result<()> {
    agrees_with_reference(|draw, backend| {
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
        let windows = Windows::new(blocks, windows, &draw.1)?;
        let [queries, keys, values] =
            [4.0, 1.0, 1.0].map(|spread| draw.tensor((tokens, 14), spread));
        attention(backend, [&queries?, &keys?, &values?], 7, Some(&windows))
    })
}

#[test]
fn attention_from_flat_to_sharp() -> Result<()> {
    agrees_with_reference(|draw, backend| {
        let (rows, tokens, head_width) = (draw.size(400), draw.size(3000), draw.size(70));
        let (width, sharpness) = (head_width * draw.size(4), draw.size(60) as f32);
        let queries = draw.tensor((rows, width), sharpness)?;
        let (keys, values) =
            (draw.tensor((tokens, width), 1.0)?, draw.tensor((tokens, width), 1.0)?);
        attention(backend, [&queries, &keys, &values], head_width, None)
    })
}

#[test]
fn attention_with_heads_as_wide_as_the_vaes() -> Result<()> {
    agrees_with_reference(|draw, backend| {
        let (rows, tokens, head_width) = (draw.size(100), draw.size(200), 64 + draw.size(448));
        let queries = draw.tensor((rows, 2 * head_width), 4.0)?;
        let [keys, values] = [(); 2].map(|()| draw.tensor((tokens, 2 * head_width), 1.0));
        attention(backend, [&queries, &keys?, &values?], head_width, None)
    })
}

#[test]
fn norms_with_and_without_silu() -> Result<()> {
    agrees_with_reference(|draw, backend| {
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
    let (device, backend) = reduced_targets().remove(0);
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &device);
    let x = zeros(&[2, 5])?;
    assert!(Linear::new(backend, zeros(&[3, 0])?, zeros(&[3])?).is_err());
    assert!(Linear::new(backend, zeros(&[3, 4])?, zeros(&[3])?)?.forward(&x).is_err());
    let conv = Conv::new(backend, zeros(&[3, 4, 3, 3])?, zeros(&[3])?, 1)?;
    assert!(conv.forward(&x.unsqueeze(0)?).is_err());
    assert!(attention(backend, [&x, &x, &x], 0, None).is_err());
    assert!(attention(backend, [&x, &x, &x], 2, None).is_err());
    let (weight, bias) = (zeros(&[5])?, zeros(&[5])?);
    assert!(Norm { backend, over: Over::Groups(2), weight, bias, eps: 1e-5 }.forward(&x).is_err());
    Ok(())
}
