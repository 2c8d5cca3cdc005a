"""Everything kept between runs."""
