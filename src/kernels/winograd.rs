//! Winograd's F(2×2, 3×3): 16 products give a tile of 2×2 cells, which would else take 36.

use candle_core::{Device, Result, Tensor, bail};
use pulp::{Simd, WithSimd};

use super::{
    Isa,
    gemm::{Packed, Target},
    rows::Rows,
    tasks::in_bands,
    with_values,
};

const TERMS: usize = 16;
/// Tiles that one task takes, if the map is narrower than that.
const TASK_TILES: usize = 48;

pub(super) struct Winograd {
    isa: Isa,
    inputs: usize,
    /// One (inputs, outputs) matrix for each term.
    terms: Vec<Packed>,
    bias: Vec<f32>,
}

fn kernel_terms(kernel: [[f32; 3]; 3]) -> [[f32; 4]; 4] {
    let along = |[a, b, c]: [f32; 3]| [a, (a + b + c) / 2.0, (a - b + c) / 2.0, c];
    let rows = kernel.map(along);
    let columns = [0, 1, 2, 3].map(|column| along(rows.map(|row| row[column])));
    [0, 1, 2, 3].map(|row| columns.map(|column| column[row]))
}

impl Winograd {
    /// `weight` is (outputs, inputs, 3, 3).
    pub(super) fn new(isa: Isa, weight: &Tensor, bias: &Tensor) -> Result<Self> {
        let (_, inputs, _, _) = weight.dims4()?;
        let mut terms = vec![Vec::new(); TERMS];
        with_values(weight, |values| {
            for &kernel in values.as_chunks::<3>().0.as_chunks::<3>().0 {
                let square = kernel_terms(kernel);
                terms.iter_mut().zip(square.as_flattened()).for_each(|(all, &term)| all.push(term));
            }
            Ok(())
        })?;
        let terms = terms.iter().map(|term| Packed::new(Rows::dense(isa, term, inputs))).collect();
        Ok(Self { isa, inputs, terms, bias: bias.to_vec1()? })
    }

    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let ((rows, columns, inputs), outputs) = (x.dims3()?, self.bias.len());
        if inputs != self.inputs || x.elem_count() == 0 {
            bail!("a convolution of {} channels was given {:?}", self.inputs, x.dims());
        }
        let shares = rows.div_ceil(2 * rayon::current_num_threads());
        let band = 2 * (TASK_TILES / columns.div_ceil(2)).clamp(1, shares);
        let out = with_values(x, |x| {
            in_bands([rows, columns * outputs], band, |band, out| {
                self.isa.run(Band { layer: self, x, columns, top: band.start, out });
                Ok(())
            })
        })?;
        Tensor::from_vec(out, (rows, columns, outputs), &Device::Cpu)
    }
}

/// The rows of the result from `top` on.
struct Band<'a> {
    layer: &'a Winograd,
    x: &'a [f32],
    columns: usize,
    top: usize,
    out: &'a mut [f32],
}

impl WithSimd for Band<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { layer, x, columns, top, out } = self;
        let (inputs, outputs) = (layer.inputs, layer.bias.len());
        let (height, across) = (out.len() / (columns * outputs), columns.div_ceil(2));
        let corners: Vec<_> =
            (0..height.div_ceil(2) * across).map(|at| (at / across * 2, at % across * 2)).collect();
        let group = corners.len().div_ceil(corners.len().div_ceil(2 * TASK_TILES));
        // A little more than a tile's terms, so that tiles do not fall on the same cache sets.
        let [from, to] = [inputs, outputs].map(|width| TERMS * width + 16);
        let (mut terms, mut products) = (vec![0.0; group * from], vec![0.0; group * to]);
        let (zeros, mut half) = (vec![0.0; inputs], vec![0.0; TERMS * inputs.max(outputs)]);

        for corners in corners.chunks(group) {
            for (&(row, column), terms) in corners.iter().zip(terms.chunks_exact_mut(from)) {
                let cell = |down: usize, right: usize| {
                    let (row, column) = ((top + row + down).checked_sub(1)?, column + right);
                    let column = column.checked_sub(1).filter(|&column| column < columns)?;
                    x.get((row * columns + column) * inputs..)?.get(..inputs)
                };
                for (down, half) in half.chunks_exact_mut(4 * inputs).take(4).enumerate() {
                    spread([0, 1, 2, 3].map(|right| cell(down, right).unwrap_or(&zeros)), half);
                }
                spread(parts(&half, 4 * inputs), terms);
            }
            for (index, term) in layer.terms.iter().enumerate() {
                let terms = &terms[index * inputs..corners.len() * from];
                let values = &mut products[index * outputs..];
                let rows = Rows::new(layer.isa, terms, from, inputs);
                term.multiply(&rows, 0, Target { values, stride: to, adds: false });
            }
            for (&(row, column), products) in corners.iter().zip(products.chunks_exact(to)) {
                let (half, pair) = half[..10 * outputs].split_at_mut(8 * outputs);
                gather(parts(products, 4 * outputs), half);
                for (row, half) in (row..height).zip(half.chunks_exact(4 * outputs)) {
                    gather(parts(half, outputs), pair);
                    for (column, cell) in (column..columns).zip(pair.chunks_exact(outputs)) {
                        let slots = &mut out[(row * columns + column) * outputs..][..outputs];
                        for ((slot, value), bias) in slots.iter_mut().zip(cell).zip(&layer.bias) {
                            *slot = value + bias;
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn parts(values: &[f32], length: usize) -> [&[f32]; 4] {
    [0, 1, 2, 3].map(|part| &values[part * length..][..length])
}

/// From four neighbours along one axis to their four terms, one after the other in `terms`.
#[inline(always)]
fn spread([a, b, c, d]: [&[f32]; 4], terms: &mut [f32]) {
    let sums = [(a, c, -1.0), (b, c, 1.0), (c, b, -1.0), (b, d, -1.0)];
    for ((left, right, sign), term) in sums.into_iter().zip(terms.chunks_exact_mut(a.len())) {
        for ((slot, left), right) in term.iter_mut().zip(left).zip(right) {
            *slot = left + sign * right;
        }
    }
}

/// From four products along one axis to two cells, one after the other in `cells`.
#[inline(always)]
fn gather([a, b, c, d]: [&[f32]; 4], cells: &mut [f32]) {
    let sums = [(a, b, c, 1.0), (b, c, d, -1.0)];
    for ((first, second, third, sign), cell) in
        sums.into_iter().zip(cells.chunks_exact_mut(a.len()))
    {
        for (((slot, first), second), third) in cell.iter_mut().zip(first).zip(second).zip(third) {
            *slot = first + sign * (second + third);
        }
    }
}
