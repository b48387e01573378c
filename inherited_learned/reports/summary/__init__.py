"""What any sweep showed: its conditions, their means and contrasts, and the page that has them."""
