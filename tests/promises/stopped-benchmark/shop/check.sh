grep -q fixed cart.txt
