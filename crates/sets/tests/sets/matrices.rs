//! Matrices.

use fastrand::Rng;
use lxopt_sets::{GaveUp, Matrix};

use crate::generate::{check, grid};

fn matrix(rng: &mut Rng, rows: usize, columns: usize) -> Matrix {
    let size = [1, 2, 9][rng.usize(..3)];
    Matrix::from_rows(
        (0..rows).map(|_| (0..columns).map(|_| rng.i64(-size..=size)).collect()).collect(),
        columns,
    )
}

/// Laplace's expansion along the first row.
fn determinant(rows: &[Vec<i64>]) -> i64 {
    let Some((first, rest)) = rows.split_first() else { return 1 };
    let minor =
        |j: usize| rest.iter().map(|row| [&row[..j], &row[j + 1..]].concat()).collect::<Vec<_>>();
    first
        .iter()
        .enumerate()
        .map(|(j, entry)| entry * (-1i64).pow(j as u32) * determinant(&minor(j)))
        .sum()
}

#[test]
fn hermite_form_null_space_and_solutions() {
    check(0, |rng, _| {
        let (rows, columns) = (rng.usize(0..=4), rng.usize(0..=4));
        let m = matrix(rng, rows, columns);
        let form = m.hermite()?;
        assert_eq!(form.h.mul(&form.u)?, m);
        assert_eq!(determinant(form.u.rows()).abs(), 1);
        let mut rank = 0;
        for row in form.h.rows() {
            if row.get(rank).is_some_and(|pivot| *pivot != 0) {
                assert!(
                    row[rank] > 0 && row[..rank].iter().all(|entry| (0..row[rank]).contains(entry)),
                    "{m}"
                );
                rank += 1;
            }
            assert!(row[rank..].iter().all(|entry| *entry == 0), "{m}");
        }
        assert_eq!((m.rank()?, m.transpose().rank()?), (rank, rank));

        let (basis, target) = (m.null_space()?, matrix(rng, 1, rows).rows()[0].clone());
        assert_eq!(basis.rows().len(), columns - rank);
        assert!(m.mul(&basis.transpose())?.rows().iter().flatten().all(|entry| *entry == 0));
        let solution = m.solve(&target)?;
        assert!(solution.as_ref().is_none_or(|x| m.apply(x).as_ref() == Ok(&target)));
        for point in grid(columns, 1) {
            let image = m.apply(&point[..columns])?;
            assert!(image != target || solution.is_some());
            assert!(
                image.iter().any(|entry| *entry != 0)
                    || basis.transpose().solve(&point[..columns])?.is_some()
            );
        }
        Ok(())
    });
}

#[test]
fn a_regular_matrix_has_an_inverse() {
    check(0, |rng, _| {
        let size = rng.usize(0..=4);
        let m = matrix(rng, size, size);

        assert_eq!(m.inverse()?.is_some(), determinant(m.rows()) != 0);
        if let Some((numerators, denominator)) = m.inverse()? {
            let scaled = (0..size)
                .map(|i| (0..size).map(|j| i64::from(i == j) * denominator).collect())
                .collect();
            assert!(denominator > 0);
            assert_eq!(m.mul(&numerators)?, Matrix::from_rows(scaled, size));
        }
        Ok(())
    });
}

#[test]
fn examples() -> Result<(), GaveUp> {
    let form = Matrix::from_rows(vec![vec![1, 2], vec![1, 0]], 2).hermite()?;
    assert_eq!(format!("{} {}", form.h, form.u), "[[1,0],[1,2]] [[1,2],[0,-1]]");
    let n = 1 << 40;
    let large = Matrix::from_rows(vec![vec![n + 1, n], vec![n, n - 1]], 2);
    let inverse = Matrix::from_rows(vec![vec![1 - n, n], vec![n, -n - 1]], 2);
    assert_eq!(large.inverse()?, Some((inverse, 1)));
    assert_eq!(
        Matrix::from_rows(vec![vec![n, 0], vec![0, n + 1]], 2).inverse(),
        Err(GaveUp::TooLarge)
    );
    Ok(())
}
