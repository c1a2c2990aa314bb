. ./calc.sh
if [ "$(add 2 3)" = 5 ]; then echo PASS; else echo FAIL; exit 1; fi
