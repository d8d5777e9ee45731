#!/bin/sh
# One-year calls under Heston's model, by simulation and by his formula. The price s starts at 100,
# with interest r. Its variance v reverts at rate k to theta, with volatility xi, and their noises
# have correlation rho. Prints "strike simulated stderr formula", and writes heston.png.
set -eu
r=0.03 k=2 theta=0.04 xi=0.3 rho=-0.7 v0=0.04
strikes='70 80 90 100 110 120 130 140'

set --
for strike in $strikes; do
    set -- "$@" --mean "exp(-r)*max(s-$strike, 0)"
done
simulated=$(gplangevin --vars s,v --start 100,$v0 -P r=$r --let 'vol=sqrt(max(v,0))' \
    -F 'r*s' -F "$k*($theta-v)" -G 'vol*s' -G "$xi*vol" --correlation $rho \
    --dt 0.005 -n 200 -k "${WALKERS:-2e5}" -S 1 "$@")

# The formula as one integral over the characteristic function of ln(s / forward) at u - i/2.
gnuplot <<END
i = {0,1}
phi(u) = (b = $k - $rho * $xi * (i * u + 0.5), d = sqrt(b**2 + $xi**2 * (u**2 + 0.25)), \
    g = (b - d) / (b + d), e = exp(-d), \
    exp(($k * $theta * (b - d - 2 * log((1 - g * e) / (1 - g))) + \
        $v0 * (b - d) * (1 - e) / (1 - g * e)) / $xi**2))
part(u, K) = real(exp(i * u * (log(100.0 / K) + $r)) * phi(u)) / (u**2 + 0.25)
call(K) = 100 - sqrt(100 * K * exp(-$r)) / pi * 0.1 * (sum [n=0:799] part(0.1 * n + 0.05, K))
black_scholes(K) = (d1 = (log(100.0 / K) + $r) / sqrt($v0) + sqrt($v0) / 2, \
    100 * norm(d1) - K * exp(-$r) * norm(d1 - sqrt($v0)))

set print \$calls
do for [n=1:words('$strikes')] {
    K = word('$strikes', n) + 0
    print sprintf("%g\t%.4f\t%.4f\t%.4f", K, word('$simulated', 2 * n) + 0, \
        word('$simulated', 2 * n + 1) + 0, call(K))
}
set print '-'
print \$calls

set terminal pngcairo size 800,500
set output 'heston.png'
set title "A one-year call under Heston's model"
set xlabel 'strike'
set ylabel 'price'
set logscale y
set samples 40
plot [65:145] call(x) linewidth 2 title "Heston's formula", \
    black_scholes(x) dashtype 2 title 'Black and Scholes, at the same mean variance', \
    \$calls using 1:2:3 with yerrorbars pointtype 7 linecolor 'black' title 'simulated'
END
