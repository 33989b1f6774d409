package fid

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Frechet is the Fréchet distance ‖μa - μb‖² + tr(Σa + Σb - 2·√(Σa·Σb)) between two sets of features, of
// [samples][width].
//
// With Σ = FᵀF, the trace of the root is the sum of the singular values of Fa·Fbᵀ. So it is real with
// any number of samples, needs no epsilon on the diagonal, and is quick when there are few.
func Frechet(a, b [][]float32) (float64, error) {
	if err := check(a, b); err != nil {
		return 0, err
	}
	meanA, factorA := moments(a)
	meanB, factorB := moments(b)
	var product mat.Dense
	product.Mul(factorA, factorB.T())
	var svd mat.SVD
	if !svd.Factorize(&product, mat.SVDNone) {
		return 0, errors.New("the Fréchet distance did not converge")
	}
	shift := floats.Distance(meanA, meanB, 2)
	normA := factorA.Norm(2)
	normB := factorB.Norm(2)
	return max(shift*shift+normA*normA+normB*normB-2*floats.Sum(svd.Values(nil)), 0), nil
}

// moments returns the mean, and a factor F of the unbiased covariance FᵀF with no more rows than columns.
func moments(features [][]float32) (mean []float64, factor *mat.Dense) {
	x := toDense(features)
	n, width := x.Dims()
	mean = make([]float64, width)
	for i := range n {
		floats.AddScaled(mean, 1/float64(n), x.RawRowView(i))
	}
	for i := range n {
		floats.Sub(x.RawRowView(i), mean)
	}
	x.Scale(1/math.Sqrt(float64(n-1)), x)
	if n <= width {
		return mean, x
	}
	// The R of a QR factorisation, made in place and without its Q.
	tau, workSize := make([]float64, width), []float64{0}
	lapack64.Geqrf(x.RawMatrix(), tau, workSize, -1)
	lapack64.Geqrf(x.RawMatrix(), tau, make([]float64, int(workSize[0])), int(workSize[0]))
	return mean, mat.DenseCopyOf(mat.NewTriDense(width, mat.Upper, x.RawMatrix().Data[:width*width]))
}

const subsets, subsetSize = 100, 1000

// KID is the kernel Inception distance: the unbiased squared maximum mean discrepancy (MMD) under the polynomial kernel
// (x·y/width + 1)³, which may be below 0. It is the mean over 100 fixed random subsets of 1000 or, where that is less
// work, the value for the whole sets, which is that mean's expectation.
func KID(a, b [][]float32) (float64, error) {
	if err := check(a, b); err != nil {
		return 0, err
	}
	if size := min(len(a), len(b), subsetSize); max(len(a), len(b)) > size*int(math.Sqrt(subsets)) {
		return overSubsets(a, b, size), nil
	}
	return squaredMMD(a, b), nil
}

func overSubsets(a, b [][]float32, size int) (mean float64) {
	r := seed.Rand(0, "KID")
	subset := func(all [][]float32) (some [][]float32) {
		for _, i := range r.Perm(len(all))[:size] {
			some = append(some, all[i])
		}
		return some
	}
	for range subsets {
		mean += squaredMMD(subset(a), subset(b)) / subsets
	}
	return mean
}

func squaredMMD(a, b [][]float32) float64 {
	x, y := toDense(a), toDense(b)
	return meanKernel(x, x) + meanKernel(y, y) - 2*meanKernel(x, y)
}

// meanKernel averages over the pairs of different samples, a block of rows at a time.
func meanKernel(x, y *mat.Dense) float64 {
	const block = 256
	n, width := x.Dims()
	sum, pairs := 0.0, 0.0
	for begin := 0; begin < n; begin += block {
		var products mat.Dense
		products.Mul(x.Slice(begin, min(begin+block, n), 0, width), y.T())
		for i := range min(block, n-begin) {
			for j, product := range products.RawRowView(i) {
				k := product/float64(width) + 1
				if x != y || j != begin+i {
					sum, pairs = sum+k*k*k, pairs+1
				}
			}
		}
	}
	return sum / pairs
}

func check(a, b [][]float32) error {
	if min(len(a), len(b)) < 2 {
		return fault.Input("comparing sets of images takes at least 2 in each, not %d and %d", len(a), len(b))
	}
	if slices.ContainsFunc(slices.Concat(a, b), func(row []float32) bool {
		return len(row) == 0 || len(row) != len(a[0]) || !tensor.Finite(row...)
	}) {
		return errors.New("the features of the images are not all finite and of one width")
	}
	return nil
}

func toDense(features [][]float32) *mat.Dense {
	x := mat.NewDense(len(features), len(features[0]), nil)
	for i, row := range features {
		for j, value := range row {
			x.Set(i, j, float64(value))
		}
	}
	return x
}
