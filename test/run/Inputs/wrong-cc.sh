# A C compiler that turns the sum in @fine into a difference.
for argument; do
  case $argument in *.c) sed -i 's/\] + A\[/] - A[/' "$argument" ;; esac
done
exec cc "$@"
