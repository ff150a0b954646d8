import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gdlbook import SparseMatrix
from gdlbook.sparse import compact, dropout
from gdlbook.sparse.features import as_features
from tests.helpers import no_stray_tensors


def random_dense(rows=5, columns=7, **options):
    return torch.randn(rows, columns, **options) * (torch.rand(rows, columns, **options) < 0.4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex128])
@pytest.mark.parametrize("shape", [(7,), (7, 3), (7, 2, 3), (7, 0)])
def test_product_equals_dense(device, dtype, shape):
    a = random_dense(dtype=torch.float64, device=device)
    x = torch.randn(shape, dtype=dtype, device=device)
    with no_stray_tensors():
        product = SparseMatrix.from_tensor(a) @ x
    assert_close(product, torch.tensordot(a.to(dtype), x, dims=1))


def test_first_and_second_derivatives(device):
    matrix = SparseMatrix.from_tensor(random_dense(dtype=torch.float64, device=device))
    values = matrix.values.clone().requires_grad_()
    x = torch.randn(7, 2, dtype=torch.float64, device=device, requires_grad=True)

    def product(values, x):
        return matrix.with_values(values) @ x

    assert torch.autograd.gradcheck(product, (values, x))
    assert torch.autograd.gradgradcheck(product, (values, x))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(-3, 3)), max_size=30))
def test_entries_in_any_order_add_up(entries):
    rows, columns, values = torch.tensor(entries, dtype=torch.long).reshape(-1, 3).T
    matrix = SparseMatrix.from_entries(rows, columns, values.float(), (4, 5))
    expected = torch.zeros(4, 5).index_put((rows, columns), values.float(), accumulate=True)
    assert_close(matrix.to_dense(), expected)
    assert_close(matrix.T @ torch.eye(4), expected.T)
    assert_close(torch.from_numpy(matrix.to_scipy().toarray()), expected)


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_torch_layouts_follow_edits(layout):
    dense = random_dense()
    x = dense.to_sparse(layout=layout)
    assert_close(as_features(x).to_dense(), dense)
    x.values().mul_(2)
    assert_close(as_features(x).to_dense(), 2 * dense)


def test_an_evaluation_does_not_hide_learned_values():
    values = torch.ones(2, requires_grad=True)
    matrix = SparseMatrix.from_tensor(torch.eye(2)).with_values(values)
    with torch.no_grad():
        matrix.T @ torch.ones(2).double()
    (matrix.T @ torch.tensor([2.0, 3]).double()).sum().backward()
    assert values.grad.tolist() == [2, 3]


def test_bad_operands_are_named():
    matrix = SparseMatrix.from_tensor(torch.eye(3))
    with pytest.raises(ValueError, match="length 3"):
        matrix @ torch.ones(4)
    with pytest.raises(TypeError, match="floating point"):
        matrix @ torch.ones(3, dtype=torch.long)
    with pytest.raises(ValueError, match="column index"):
        SparseMatrix.from_entries(torch.tensor([0]), torch.tensor([3]), torch.ones(1), (3, 3))


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_keeps_the_mean(device, p):
    x = torch.ones(301, 333, device=device)
    with no_stray_tensors():
        results = dropout(x, p), dropout(SparseMatrix.from_tensor(x), p).to_dense()
    for dropped in results:
        assert (dropped == 0).float().mean().item() == pytest.approx(p, abs=0.01)
        assert dropped.max().item() == pytest.approx(1 / (1 - p), rel=1e-3)
    assert dropout(x, p, training=False) is x


def test_only_mostly_zero_features_become_sparse():
    assert isinstance(compact(torch.eye(10)), SparseMatrix)
    assert isinstance(compact(torch.ones(10, 10)), torch.Tensor)


@given(st.integers(1, 8), st.sampled_from([0.0, 0.3, 1.0]), st.integers(0, 10_000))
def test_diagonals_and_rows_match_the_dense_matrix(n, density, seed):
    generator = torch.Generator().manual_seed(seed)
    chance, values = torch.rand(2, n, n, generator=generator)
    dense, rows = values * (chance < density), torch.randint(n, (5,), generator=generator)
    matrix = SparseMatrix.from_tensor(dense)
    shifted = matrix.plus_diagonal(values[0])
    torch.testing.assert_close(shifted.to_dense(), dense + values[0].diag())
    assert shifted.to_scipy().has_canonical_format
    assert torch.equal(matrix.take_rows(rows).to_dense(), dense[rows])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("entries", [0, 3])
def test_the_gradient_to_the_values_in_any_precision(device, dtype, entries):
    index = torch.arange(entries, device=device)
    values = torch.ones(entries, dtype=dtype, device=device, requires_grad=True)
    x = torch.arange(6, dtype=dtype, device=device).view(3, 2)
    (SparseMatrix.from_entries(index * 0, index, values, (2, 3)) @ x).sum().backward()
    assert values.grad.tolist() == [1, 5, 9][:entries]


def test_take_columns_is_indexing(device):
    dense = (torch.rand(6, 9) * (torch.rand(6, 9) < 0.4)).to(device)
    matrix = SparseMatrix.from_tensor(dense)
    for columns in [0, 3, 8], [4], []:
        chosen = torch.tensor(columns, dtype=torch.long, device=device)
        assert torch.equal(matrix.take_columns(chosen).to_dense(), dense[:, chosen])
    with pytest.raises(ValueError, match="increasing order"):
        matrix.take_columns(torch.tensor([3, 1], device=device))


def test_values_changed_in_place_give_an_error_or_the_new_product():
    matrix, x = SparseMatrix.from_tensor(torch.eye(2)), torch.ones(2, 1, requires_grad=True)
    product, _ = (matrix @ x).sum(), matrix.T @ x.double()
    matrix.values.mul_(10)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    assert (matrix.T @ x.double()).sum() == (matrix @ x).sum() == 20


def test_torch_func_takes_jacobians_of_a_product():
    dense = torch.tensor([[0.0, 2.0], [1.0, 3.0]])
    matrix, x = SparseMatrix.from_tensor(dense), torch.tensor([5.0, 7.0])
    assert torch.equal(torch.func.jacrev(matrix.__matmul__)(x), dense)
    to_values = torch.func.grad(lambda values: (matrix.with_values(values) @ x).sum())
    assert to_values(matrix.values).tolist() == [7, 5, 7]


def test_features_that_need_a_gradient_keep_it_at_their_zeros():
    x = torch.eye(10).requires_grad_()
    (compact(x) @ torch.ones(10)).sum().backward()
    assert (x.grad == 1).all()
