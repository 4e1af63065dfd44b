#!/usr/bin/env bash
# Remakes the pictures in this folder with the convlane on the PATH, or the one in CONVLANE_BIN.
set -euo pipefail
convlane=$(realpath "$(command -v "${CONVLANE_BIN:-convlane}")")
images=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# table ROWS COLUMNS FORMULA: a CSV matrix whose entry at row y and column x is the awk formula.
table() {
    awk "function abs(v) { return v < 0 ? -v : v }
        BEGIN { for (y = 0; y < $1; y++) for (x = 0; x < $2; x++)
            printf \"%g%s\", ($3), (x + 1 < $2 ? \",\" : \"\n\") }"
}

# matrix NAME ARGUMENTS...: draws the matrix of a convolution.
matrix() {
    "$convlane" conv "${@:2}" --save-matrix "$images/$1.png" -o result.npy
}

# draw NAME FILE: draws any matrix, as its own patches under a kernel one column wide.
draw() {
    table "$(wc -l <"$2")" 1 1 >column.csv
    matrix "$1" "$2" column.csv --algorithm im2col
}

table 1 8 'x + 1' >signal.csv
echo 1,3,-2 >taps.csv
matrix toeplitz signal.csv taps.csv
matrix toeplitz-full signal.csv taps.csv --flip --padding full
matrix toeplitz-stride signal.csv taps.csv --stride 2
matrix toeplitz-dilation signal.csv taps.csv --dilation 2

echo 1,3,-2,0,0,0,0,0 >wrapped.csv
table 8 8 'x == y' >identity.csv
"$convlane" toeplitz wrapped.csv identity.csv --circulant --algorithm direct -o circulant.csv
draw circulant circulant.csv

table 4 4 '4 * y + x + 1' >image.csv
printf '1,2,3\n-1,-2,-3\n4,5,6\n' >kernel.csv
table 2 2 1 >gradient.csv
table 3 4 1 >small.csv
printf '1,3\n-1,-3\n' >square.csv
matrix sparse image.csv kernel.csv
matrix transpose gradient.csv kernel.csv --transpose
matrix doubly-blocked small.csv square.csv --flip --padding full

table 5 5 '(x == 2) - (y == 2 && x != 2)' >cross.csv
draw cross cross.csv
matrix im2col cross.csv square.csv --algorithm im2col

# A disc, a square and a diamond. Over 360 columns, an entry is drawn as one pixel.
disc='(x - 64) ^ 2 + (y - 56) ^ 2 < 40 ^ 2'
square='abs(x - 184) < 36 && abs(y - 56) < 36'
diamond='abs(x - 304) + abs(y - 56) < 44'
table 112 368 "($disc) - ($square) + ($diamond)" >shapes.csv
draw shapes shapes.csv
for kernel in sobel-x sobel-y sobel; do
    "$convlane" filter "$images/shapes.png" --kernel $kernel -o "$images/shapes-$kernel.png"
done
