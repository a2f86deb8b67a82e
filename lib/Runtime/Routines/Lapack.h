// The LAPACK calls that numpy.linalg makes. It computes in double precision whatever the input.

#ifndef REFLUENT_RUNTIME_ROUTINES_LAPACK_H
#define REFLUENT_RUNTIME_ROUTINES_LAPACK_H

#include <algorithm>
#include <climits>
#include <complex>
#include <cstddef>
#include <new>
#include <type_traits>
#include <vector>

namespace refluent::lapack {

using Complex = std::complex<double>;

template <typename T>
constexpr bool isComplex = std::is_same_v<T, Complex>;

// Fortran takes arguments by address, and then the length of each character argument by value.
using Int = const int &;
using Char = const char &;

template <typename T>
using Gesv = void(Int n, Int nrhs, T *a, Int lda, int *pivots, T *b, Int ldb, int &info);
template <typename T>
using Getrf = void(Int m, Int n, T *a, Int lda, int *pivots, int &info);
template <typename T>
using Potrf = void(Char uplo, Int n, T *a, Int lda, int &info, size_t);
template <typename T>
using Geqrf = void(Int m, Int n, T *a, Int lda, T *tau, T *work, Int lwork, int &info);
template <typename T>
using Orgqr = void(Int m, Int n, Int k, T *a, Int lda, T *tau, T *work, Int lwork, int &info);

extern "C" {
Gesv<double> dgesv_;
Gesv<Complex> zgesv_;
Getrf<double> dgetrf_;
Getrf<Complex> zgetrf_;
Potrf<double> dpotrf_;
Potrf<Complex> zpotrf_;
Geqrf<double> dgeqrf_;
Geqrf<Complex> zgeqrf_;
Orgqr<double> dorgqr_;
Orgqr<Complex> zungqr_;

void dsyevd_(Char jobz, Char uplo, Int n, double *a, Int lda, double *w, double *work, Int lwork,
             int *iwork, Int liwork, int &info, size_t, size_t);
void zheevd_(Char jobz, Char uplo, Int n, Complex *a, Int lda, double *w, Complex *work, Int lwork,
             double *rwork, Int lrwork, int *iwork, Int liwork, int &info, size_t, size_t);
void dgesdd_(Char jobz, Int m, Int n, double *a, Int lda, double *s, double *u, Int ldu, double *vt,
             Int ldvt, double *work, Int lwork, int *iwork, int &info, size_t);
void zgesdd_(Char jobz, Int m, Int n, Complex *a, Int lda, double *s, Complex *u, Int ldu,
             Complex *vt, Int ldvt, Complex *work, Int lwork, double *rwork, int *iwork, int &info,
             size_t);
void dgelsd_(Int m, Int n, Int nrhs, double *a, Int lda, double *b, Int ldb, double *s,
             const double &rcond, int &rank, double *work, Int lwork, int *iwork, int &info);
void zgelsd_(Int m, Int n, Int nrhs, Complex *a, Int lda, Complex *b, Int ldb, double *s,
             const double &rcond, int &rank, Complex *work, Int lwork, double *rwork, int *iwork,
             int &info);
}

template <typename T, typename ForReal, typename ForComplex>
constexpr auto pick(ForReal forReal, ForComplex forComplex) {
  if constexpr (isComplex<T>)
    return forComplex;
  else
    return forReal;
}

/// LAPACK counts in 32 bits, and overflows silently when it sizes its workspace. A problem that
/// needs more elements in one array is reported as too large for memory.
inline int checkedSize(double elements) {
  if (elements > INT_MAX)
    throw std::bad_alloc();
  return elements;
}

/// Scratch memory. Until `allocate`, a call that is given it only writes the size that it needs.
template <typename T>
class Workspace {
public:
  T *data() { return storage.empty() ? &needed : storage.data(); }
  int size() const { return storage.empty() ? -1 : storage.size(); }
  void allocate(int atLeast = 1) {
    storage.resize(std::max({checkedSize(std::real(needed)), atLeast, 1}));
  }

private:
  T needed = 0;
  std::vector<T> storage;
};

} // namespace refluent::lapack

#endif // REFLUENT_RUNTIME_ROUTINES_LAPACK_H
