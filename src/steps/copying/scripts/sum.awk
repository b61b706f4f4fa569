# Prints the sum of a column of numbers. A plain "print" might write a large sum with an exponent.
{ sum += $1 }
END { printf "%.0f\n", sum }
