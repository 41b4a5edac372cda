"""What a visitor is looking at, and the results that are kept between a page's runs."""
